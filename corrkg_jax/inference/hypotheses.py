"""Decodes texts with a `Bart` module, without the keyphrase pipeline."""

from collections.abc import Iterable

from corrkg_jax.errors import InputError
from corrkg_jax.inference.batching import Source
from corrkg_jax.inference.beam_search import MIN_NEW_TOKENS
from corrkg_jax.inference.runners import DEFAULT_MAX_NEW_TOKENS, check_search_limits, create_runners
from corrkg_jax.models.bart import Bart
from corrkg_jax.models.checkpoint.bundle import ModelBundle
from corrkg_jax.models.checkpoint.metadata import ModelMetadata
from corrkg_jax.models.tokenizer import Tokenizer
from corrkg_jax.runtime.compilation import check_not_forked


def generate_hypotheses(
    model: Bart,
    tokenizer: Tokenizer,
    texts: Iterable[str],
    beams: int = 50,
    *,
    max_new_tokens: int = DEFAULT_MAX_NEW_TOKENS,
    length_penalty: float = 1.0,
    phrase_separator: str = ";",
    dtype: str | None = None,
    batch_size: int | None = None,
) -> list[list[str]]:
    """Run beam search (Eq. 11 and 12) on each text, with the same decoder runner as `corrkg decode --paper`.

    Args:
        model: A BART that writes phrases joined by `phrase_separator`. Its current parameters are used.
        tokenizer: The model's tokenizer.
        texts: The sources. They are not normalized, and are truncated to the model's maximum length.
        beams: The number of beams. 1 is greedy decoding.
        max_new_tokens: The maximum length of a hypothesis, including its two special tokens.
        length_penalty: A hypothesis' log-probability is divided by its length to this power.
        phrase_separator: A hypothesis that reaches `max_new_tokens` is cut at its last separator, so that its
            unfinished phrase gets no vote.
        dtype: "float32", "bfloat16" or "int8". By default, the model's.
        batch_size: The number of texts searched at once on each local device. By default it depends on the device.

    Returns:
        For each text, in input order, its hypotheses, best first: the input of `corrkg_jax.freqfs.select_keyphrases`.

    Raises:
        InputError: If `texts` is a single string, an option is out of range, or the model's logits are not finite.
    """
    if isinstance(texts, str):
        raise InputError("texts must be an iterable of strings, not one string.")
    for name, value, min_value in (
        ("beams", beams, 1),
        ("max_new_tokens", max_new_tokens, MIN_NEW_TOKENS),
        ("batch_size", batch_size, 1),
    ):
        if value is not None and value < min_value:
            raise InputError(f"{name} must be at least {min_value}, not {value}.")
    if dtype not in (None, "float32", "bfloat16", "int8"):
        raise InputError(f"dtype must be float32, bfloat16 or int8, not {dtype!r}.")
    check_search_limits(model.config, beams, max_new_tokens)
    check_not_forked()

    bundle = ModelBundle(model.config, tokenizer, ModelMetadata(), has_span_head=False, weights=model.get_weights())
    runners = create_runners(
        bundle,
        beam_count=beams,
        dtype=dtype or model.dtype,
        max_new_tokens=max_new_tokens,
        length_penalty=length_penalty,
        batch_size=batch_size,
    )
    encoded_texts = tokenizer.encode(list(texts), model.config.max_position_embeddings)
    hypotheses_by_text: list[list[str]] = [[] for _ in encoded_texts]
    for text_index, output in runners.run_model(Source(encoded.token_ids) for encoded in encoded_texts):
        output.check_finite(expects_hypotheses=True)
        decoded_texts = tokenizer.decode([hypothesis.token_ids for hypothesis in output.hypotheses])
        hypotheses_by_text[text_index] = [
            text.rpartition(phrase_separator)[0] if hypothesis.is_truncated else text
            for text, hypothesis in zip(decoded_texts, output.hypotheses, strict=True)
        ]
    return hypotheses_by_text
