"""Chooses the precision, puts a model's weights on the devices, and builds its runners."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from corrkg_jax.errors import InputError
from corrkg_jax.inference.batching import Source
from corrkg_jax.inference.beam_search import BeamSearchConfig
from corrkg_jax.inference.decode_steps import DecodeConfig
from corrkg_jax.inference.decoder_runner import DecoderRunner, SourceOutput
from corrkg_jax.inference.dispatch import ReplicatedWeights
from corrkg_jax.inference.encoder_runner import EncoderRunner
from corrkg_jax.inference.shortlist import SHORTLIST_SIZE
from corrkg_jax.models.checkpoint.bundle import ModelBundle
from corrkg_jax.models.checkpoint.weights import is_decoder_weight
from corrkg_jax.models.config import EncoderConfig
from corrkg_jax.models.quantization import quantize_weights
from corrkg_jax.preprocessing.required_tokens import collect_required_tokens
from corrkg_jax.runtime.precision import choose_fastest_dtype, choose_float_dtype

DEFAULT_MAX_NEW_TOKENS = 64


class Precision(NamedTuple):
    name: str
    """The dtype of the layers' matrices: float32, bfloat16 or int8."""
    float_dtype: str
    """The dtype of all matrix multiplications that are not in int8."""
    has_int8_logits: bool

    @classmethod
    def from_settings(cls, dtype: str | None, fast: bool) -> Self:
        """If `dtype` is None, choose the hardware's best float dtype or, if `fast`, its fastest dtype."""
        name = dtype or (choose_fastest_dtype() if fast else choose_float_dtype())
        float_dtype = choose_float_dtype() if name == "int8" else name
        has_int8_logits = name != "float32" and "int8" in (name, choose_fastest_dtype())
        return cls(name, float_dtype, has_int8_logits)


class Runners(NamedTuple):
    """A model's runners, which share one copy of its weights on each device."""

    precision: Precision
    encoder: EncoderRunner
    decoder: DecoderRunner | None

    def run_model(
        self, sources: Iterable[Source], on_submit: Callable[[], object] | None = None, with_beams: bool = True
    ) -> Iterator[tuple[int, SourceOutput]]:
        """Yield each source's index and output, in completion order. Without `with_beams`, only the encoder runs."""
        if self.decoder and with_beams:
            return self.decoder.decode_sources(sources, on_submit)
        # The decoder's batch shapes give the same logits as decoding does, from the same compiled programs.
        policy = self.decoder.policy if self.decoder else None
        indexed_logits = self.encoder.score_spans(sources, on_submit, policy)
        return ((index, SourceOutput([], phrase_logits)) for index, phrase_logits in indexed_logits)


def check_search_limits(config: EncoderConfig, beam_count: int, max_new_tokens: int) -> None:
    """Raise `InputError` if the model has too few positions or tokens for the search."""
    if max_new_tokens > config.max_position_embeddings:
        raise InputError(
            f"max_new_tokens can be at most {config.max_position_embeddings} for this model, not {max_new_tokens}."
        )
    if 2 * beam_count > config.vocab_size:
        raise InputError(f"beams can be at most {config.vocab_size // 2} for this model, not {beam_count}.")


def create_runners(
    bundle: ModelBundle,
    *,
    beam_count: int,
    fast: bool = False,
    dtype: str | None = None,
    max_new_tokens: int = DEFAULT_MAX_NEW_TOKENS,
    length_penalty: float = 1.0,
    batch_size: int | None = None,
    with_span_head: bool = False,
    phrase_separator: str = ";",
) -> Runners:
    """Build the runners of `bundle`, with its adapter merged. The options are those of `DecodeSettings`.

    If `beam_count` is 0, there is no decoder runner, and the decoder's weights are not copied to the devices.
    """
    config = bundle.config
    precision = Precision.from_settings(dtype, fast)
    weights = bundle.merge_adapter().weights
    if not beam_count:
        weights = {name: array for name, array in weights.items() if not is_decoder_weight(name)}
    weights = quantize_weights(
        config, weights, precision.float_dtype, precision.name == "int8", precision.has_int8_logits
    )
    if with_span_head:
        weights |= {name: array.astype(np.float32) for name, array in bundle.head_weights.items()}
    encoder = EncoderRunner(
        config, ReplicatedWeights(weights), precision.float_dtype, has_span_head=with_span_head, batch_size=batch_size
    )
    if not beam_count:
        return Runners(precision, encoder, None)

    config = bundle.get_bart_config()
    search = BeamSearchConfig(
        beam_count,
        max_new_tokens,
        start_token_id=config.decoder_start_token_id,
        first_token_id=config.first_token_id,
        end_token_id=config.eos_token_id,
        length_penalty=length_penalty,
    )
    shortlist_size = min(SHORTLIST_SIZE, config.vocab_size) if fast else None
    decode_config = DecodeConfig(config, precision.float_dtype, search, shortlist_size, precision.has_int8_logits)
    collect_tokens = partial(collect_required_tokens, bundle.tokenizer, phrase_separator=phrase_separator)
    return Runners(precision, encoder, DecoderRunner(decode_config, encoder, collect_tokens, batch_size))
