"""Building the batch loaders of a run, and reporting truncated, skipped and duplicate documents."""

import logging
from typing import NamedTuple

from corrkg_jax.errors import InputError
from corrkg_jax.models.checkpoint.bundle import ModelBundle
from corrkg_jax.models.tokenizer import Tokenizer
from corrkg_jax.storage import get_cache_directory
from corrkg_jax.text.model_format import TextFormat
from corrkg_jax.training.config import DataSettings, HeadMode, TrainingConfig
from corrkg_jax.training.data.batching import BatchLoader
from corrkg_jax.training.data.cache import ExampleStore, load_cached_examples
from corrkg_jax.training.data.encoder_states import EncoderStateStore
from corrkg_jax.training.data.encoding import ExampleEncoder
from corrkg_jax.training.data.masking import PhraseMasker
from corrkg_jax.training.data.splits import DataSplits
from corrkg_jax.training.run_directory.directory import RunDirectory

logger = logging.getLogger(__name__)

_MAX_QUOTED_DOCUMENTS = 3
_QUOTED_TOKEN_COUNT = 16


class TrainingData(NamedTuple):
    train_loader: BatchLoader
    valid_loader: BatchLoader | None
    label_words: list[str]


def load_training_data(
    config: TrainingConfig, run_directory: RunDirectory, bundle: ModelBundle, head_mode: HeadMode, device_count: int
) -> TrainingData:
    encoder = _create_example_encoder(config, bundle, head_mode)
    splits = DataSplits(config.data, log_summary=True)
    train_examples = _load_examples("train", config.data, splits, encoder, run_directory)
    valid_examples = _load_examples("valid", config.data, splits, encoder, run_directory) if config.data.valid else None
    if valid_examples:
        _warn_about_overlap(train_examples, valid_examples, bundle.tokenizer)

    def create_loader(split: str, examples: ExampleStore, seed: int | None, masker: PhraseMasker | None) -> BatchLoader:
        states = None
        if head_mode == "alone":
            states = EncoderStateStore(run_directory.scratch_directory, split, examples, bundle.config.hidden_size)
            states.compute_missing_states(bundle, config.model.dtype)
        batch_size, microbatch_count = config.train.batch_size, config.train.accumulate
        return BatchLoader(
            examples, batch_size, device_count, seed, microbatch_count, masker, encoder.has_spans, states
        )

    masker = PhraseMasker(config.masking, encoder) if config.masking.documents else None
    train_loader = create_loader("train", train_examples, config.seed, masker)
    valid_loader = create_loader("valid", valid_examples, seed=None, masker=None) if valid_examples else None
    return TrainingData(train_loader, valid_loader, train_examples.label_words)


def _create_example_encoder(config: TrainingConfig, bundle: ModelBundle, head_mode: HeadMode) -> ExampleEncoder:
    max_positions = bundle.config.max_position_embeddings
    for name in ("max_source_tokens", "max_target_tokens") if bundle.has_decoder else ("max_source_tokens",):
        if (token_limit := getattr(config.data, name)) > max_positions:
            raise InputError(f"data.{name} can be at most {max_positions} for {config.model.name}, not {token_limit}.")
    if config.masking.documents and bundle.tokenizer.mask_token_id is None:
        raise InputError(f"masking.documents needs a <mask> token, and {config.model.name} has none.")
    return ExampleEncoder(
        bundle.tokenizer,
        TextFormat.from_entries(bundle.metadata.text_format),
        config.data.max_source_tokens,
        config.data.max_target_tokens,
        is_normalized=config.data.normalise,
        has_mentions=config.masking.documents > 0,
        has_spans=head_mode != "none",
        has_targets=bundle.has_decoder,
    )


def _load_examples(
    split: str, settings: DataSettings, splits: DataSplits, encoder: ExampleEncoder, run_directory: RunDirectory
) -> ExampleStore:
    name = f"data.{split}"
    content_key = [run_directory.identity[name], settings.read_options]
    if split == "train":
        content_key += [settings.most_documents, settings.short_texts]
    if isinstance(settings.valid, float):
        content_key += [split, settings.valid, run_directory.identity["data.train"]]
    cache_directory = settings.cache_dir or get_cache_directory("tokens") or run_directory.scratch_directory / "tokens"
    read_documents = splits.read_augmented_train if split == "train" else splits.read_valid
    examples = load_cached_examples(name, read_documents, content_key, encoder, cache_directory)
    counts = examples.counts
    target_summary = f" and {counts['truncated_targets']:,} targets at {settings.max_target_tokens}"
    summary = (
        f"{name}: {len(examples):,} documents. Truncated: {counts['truncated_sources']:,} sources at "
        f"{settings.max_source_tokens} tokens{target_summary if encoder.has_targets else ''}."
    )
    if counts["skipped_documents"]:
        summary += f" Skipped for having no text or no keyphrases: {counts['skipped_documents']:,}."
    logger.info(summary)
    return examples


def _warn_about_overlap(train_examples: ExampleStore, valid_examples: ExampleStore, tokenizer: Tokenizer) -> None:
    duplicate_indices = train_examples.find_overlap(valid_examples)
    if not len(duplicate_indices):
        return
    prefixes = [
        train_examples[index].source_ids[:_QUOTED_TOKEN_COUNT].tolist()
        for index in duplicate_indices[:_MAX_QUOTED_DOCUMENTS]
    ]
    logger.warning(
        "%s training documents have the title or the abstract of a validation document, which inflates the "
        "validation scores. The first begin: %s.",
        f"{len(duplicate_indices):,}",
        ", ".join(map(repr, tokenizer.decode(prefixes))),
    )
