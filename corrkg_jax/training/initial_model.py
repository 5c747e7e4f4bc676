"""The model that a run starts from, split into its trainable and its frozen parts."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from corrkg_jax.errors import InputError
from corrkg_jax.models.checkpoint.adapter import create_trainable_adapter
from corrkg_jax.models.checkpoint.bundle import ModelBundle
from corrkg_jax.models.checkpoint.file_names import KEYWORD_CLASSIFIER_FILE
from corrkg_jax.models.checkpoint.files import make_portable_name, resolve_model_directory
from corrkg_jax.models.checkpoint.metadata import MIN_SAVED_DOCUMENT_FREQUENCY, ModelMetadata
from corrkg_jax.models.checkpoint.weights import HostWeights, read_component
from corrkg_jax.models.config import BartConfig, BertConfig
from corrkg_jax.models.quantization import quantize_weights
from corrkg_jax.models.span_head import HEAD_PREFIX, check_head_weights, init_head_weights
from corrkg_jax.text.model_format import TextFormat
from corrkg_jax.training.config import HeadMode, TrainingConfig


def _cast_weights(weights: dict[str, Any], dtype: type[np.floating]) -> HostWeights:
    return {name: np.asarray(array, dtype) for name, array in weights.items()}


class FrozenModel(NamedTuple):
    """The parts of a model that training does not change."""

    bundle: ModelBundle
    """Without the trainable weights."""
    head_mode: HeadMode
    adapter_scale: float = 1.0

    def build_bundle(self, trained_weights: dict[str, Any]) -> ModelBundle:
        """Return the model as it is saved: an adapter and a span head in float16, other weights in float32."""
        head_weights = {name: array for name, array in trained_weights.items() if name.startswith(HEAD_PREFIX)}
        other_weights = {name: array for name, array in trained_weights.items() if name not in head_weights}
        bundle = replace(
            self.bundle, has_span_head=bool(head_weights), head_weights=_cast_weights(head_weights, np.float16)
        )
        if self.head_mode == "alone":
            return bundle
        if bundle.adapter:
            return replace(bundle, adapter=replace(bundle.adapter, factors=_cast_weights(other_weights, np.float16)))
        return replace(bundle, weights=other_weights)

    def prepare_weights(self, dtype: str) -> dict[str, Any]:
        """Return the frozen weights that a step reads. Training only the head reads stored encoder states instead."""
        if not self.bundle.adapter or self.head_mode == "alone":
            return {}
        return quantize_weights(self.bundle.config, self.bundle.weights, dtype)


def load_initial_model(config: TrainingConfig, inherits_head: bool = True) -> tuple[ModelBundle, HeadMode]:
    """Load `model.name`, and return it with the effective `head.train`. See `RunRecord` for `inherits_head`."""
    bundle = replace(ModelBundle.load(config.model.name), is_stored_in_int8=config.model.save_int8)
    head_mode = resolve_head_mode(config, (bundle.has_span_head and inherits_head) or not bundle.has_decoder)
    if isinstance(bundle.config, BertConfig):
        _check_encoder_settings(config)
        # The frozen or already fine-tuned weights have their own meaning for token type 1.
        if head_mode == "joint" and not bundle.has_span_head and bundle.tokenizer.is_uncased:
            bundle = _enable_capital_marks(bundle, bundle.config)
    elif config.model.save_int8:
        raise InputError(f"model.save_int8 needs a BERT-family encoder, and {config.model.name} is a BART.")
    if source_name := config.keywords.from_model:
        bundle = replace(
            bundle, keyword_weights=read_component(resolve_model_directory(source_name) / KEYWORD_CLASSIFIER_FILE)
        )
        if not bundle.keyword_weights:
            raise InputError(f"keywords.from_model is {source_name}, which has no keyword classifier.")
    return bundle, head_mode


def _check_encoder_settings(config: TrainingConfig) -> None:
    """Reject the settings that need a decoder."""
    is_set_by_name = {
        "adapter.rank": config.adapter.rank,
        "masking.documents": config.masking.documents,
        "validation.beams": config.validation.beams,
        "head.train=none": config.head.train == "none",
        "data.normalise=false": not config.data.normalise,
    }
    for name, is_set in is_set_by_name.items():
        if is_set:
            raise InputError(
                f"{name} needs a BART, and {config.model.name} is an encoder with no decoder. "
                "Start from --config span-model."
            )


def _enable_capital_marks(bundle: ModelBundle, config: BertConfig) -> ModelBundle:
    """Set `marks_capitals`. Both token types start with the same embedding, so the model's outputs do not change."""
    config = replace(config, marks_capitals=True, type_vocab_size=2)
    type_embeddings = bundle.weights["embed_token_types.weight"][[0, 0]]
    weights = bundle.weights | {"embed_token_types.weight": type_embeddings}
    return replace(bundle, config=config, tokenizer=bundle.tokenizer.with_config(config), weights=weights)


def resolve_head_mode(config: TrainingConfig, has_span_head: bool) -> HeadMode:
    """Apply the default of `head.train`, and reject the settings that conflict with it."""
    head_mode = config.head.train or ("joint" if has_span_head else "none")
    generator_settings = {
        "adapter.rank": config.adapter.rank,
        "adapter.alpha": config.adapter.alpha,
        "masking.documents": config.masking.documents,
        "model.dropout": config.model.dropout,
    }
    for name, value in generator_settings.items():
        if value and head_mode == "alone":
            raise InputError(f"{name} has no effect with head.train=alone, which trains only the span head.")
    if config.keywords.count and config.keywords.from_model:
        raise InputError("keywords.count trains a keyword classifier and keywords.from_model copies one. Set only one.")
    for name in ("count", "from_model"):
        if getattr(config.keywords, name) and head_mode == "none":
            raise InputError(f"keywords.{name} needs a span head. Set head.train to joint or alone.")
    return head_mode


def _update_metadata(bundle: ModelBundle, head_mode: HeadMode, label_words: list[str]) -> ModelMetadata:
    """Keep the vote thresholds, and drop the calibrations that do not apply to the trained model.

    A ranker fitted to the initial model's votes is dropped. One fitted to its span head is kept if that head is
    trained further, because the head's logits keep their meaning.
    """
    stale_keys = ("ranking",) if head_mode != "none" and bundle.head_weights else ("ranking", "head")
    new_label_words = [] if head_mode == "alone" else label_words
    return ModelMetadata(
        text_format=vars(TextFormat.from_entries(bundle.metadata.text_format)),
        selection={key: value for key, value in bundle.metadata.selection.items() if key not in stale_keys},
        label_words=sorted({*bundle.metadata.shareable_label_words, *new_label_words}),
        label_word_min_documents=MIN_SAVED_DOCUMENT_FREQUENCY,
    )


def _load_or_initialize_head(bundle: ModelBundle, config: TrainingConfig) -> HostWeights:
    hidden_size = bundle.config.hidden_size
    weights = bundle.head_weights or init_head_weights(hidden_size, config.head.width, config.head.layers, config.seed)
    weights = _cast_weights(weights, np.float32)
    check_head_weights(weights, hidden_size)
    return weights


def split_model(
    bundle: ModelBundle, config: TrainingConfig, head_mode: HeadMode, label_words: list[str]
) -> tuple[FrozenModel, dict[str, Any]]:
    """Return the frozen part of `bundle`, and the initial values of the trainable weights."""
    head_weights = {} if head_mode == "none" else _load_or_initialize_head(bundle, config)
    bundle = replace(
        bundle,
        metadata=_update_metadata(bundle, head_mode, label_words),
        head_weights={},
        keyword_weights=bundle.keyword_weights if head_weights else {},
    )
    if head_mode == "alone":
        return FrozenModel(bundle, head_mode), head_weights

    if isinstance(bundle.config, BartConfig):  # The trained decoder generates <s> by itself.
        bundle = replace(bundle, config=replace(bundle.config, forced_bos_token_id=None))
    rank = config.adapter.rank
    if rank is None:
        if config.adapter.alpha:
            raise InputError("adapter.alpha has no effect without adapter.rank.")
        frozen_model = FrozenModel(replace(bundle, weights={}, adapter=None), head_mode)
        return frozen_model, bundle.merge_adapter().weights | head_weights

    alpha = config.adapter.alpha or 2 * rank
    base_name = make_portable_name(bundle.adapter.base_name if bundle.adapter else config.model.name)
    adapter = create_trainable_adapter(bundle.weights, base_name, bundle.adapter, rank, alpha, config.seed)
    frozen_model = FrozenModel(replace(bundle, adapter=replace(adapter, factors={})), head_mode, alpha / rank)
    return frozen_model, {**adapter.factors, **head_weights}
