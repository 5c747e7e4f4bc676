"""The contents of a model directory other than its weights, which suffice for ranking saved model outputs."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from corrkg_jax.errors import InputError
from corrkg_jax.models.checkpoint.adapter import read_adapter_settings
from corrkg_jax.models.checkpoint.bert import BERT_FAMILY_MODEL_TYPES, read_bert_config
from corrkg_jax.models.checkpoint.file_names import CONFIG_FILE, GENERATION_CONFIG_FILE, METADATA_FILE, SPAN_HEAD_FILE
from corrkg_jax.models.checkpoint.files import DEFAULT_MODEL, resolve_model_directory
from corrkg_jax.models.config import BartConfig, EncoderConfig
from corrkg_jax.models.tokenizer import Tokenizer, has_tokenizer
from corrkg_jax.storage import read_json, read_versioned_json, write_json

FORMAT_VERSION = 1
MIN_SAVED_DOCUMENT_FREQUENCY = 3
"""A model directory has no word or phrase that fewer training documents use."""


@dataclass(frozen=True)
class ModelMetadata:
    """The entries of corrkg.json. A missing entry is empty."""

    text_format: dict[str, Any] = field(default_factory=dict)
    """The separators in the model's sources and targets."""
    selection: dict[str, Any] = field(default_factory=dict)
    """The thresholds and ranker weights that select its phrases."""
    label_words: list[str] = field(default_factory=list)
    """The words of its training keyphrases, which are accepted even if no dictionary has them."""
    label_word_min_documents: int = 1
    """The minimum number of training documents that use each of `label_words`."""

    @property
    def shareable_label_words(self) -> list[str]:
        """`label_words`, or none if they may include a rare word, which could identify a training document."""
        return self.label_words if self.label_word_min_documents >= MIN_SAVED_DOCUMENT_FREQUENCY else []

    @classmethod
    def read(cls, directory: Path) -> "ModelMetadata | None":
        """Read corrkg.json, or return None if `directory` has none."""
        path = directory / METADATA_FILE
        return read_versioned_json(path, FORMAT_VERSION, cls) if path.exists() else None

    def write(self, directory: Path) -> None:
        write_json(
            directory / METADATA_FILE,
            {"format_version": FORMAT_VERSION, **vars(self), "label_words": self.shareable_label_words},
        )


@dataclass(frozen=True)
class ModelDescription:
    """A model without its weights."""

    config: EncoderConfig
    tokenizer: Tokenizer
    metadata: ModelMetadata
    has_span_head: bool

    @property
    def has_decoder(self) -> bool:
        """True for a BART, and False for a BERT, which can only score spans."""
        return isinstance(self.config, BartConfig)

    def get_bart_config(self) -> BartConfig:
        """Return `config`, or raise `InputError` if the model has no decoder."""
        if not isinstance(self.config, BartConfig):
            raise InputError(
                f"The model in {self.tokenizer.directory} is not a BART: it is an encoder with no decoder."
            )
        return self.config


def resolve_model_directories(name: str | Path) -> tuple[Path, Path]:
    """Return the directories of the model `name` and of its base model. They differ only for an adapter."""
    directory = resolve_model_directory(name)
    settings = read_adapter_settings(directory)
    if not settings:
        return directory, directory
    return directory, resolve_model_directory(settings["base_model_name_or_path"], settings.get("revision"))


def _read_config(directory: Path, model_name: str) -> EncoderConfig:
    """Read config.json. As in transformers, generation_config.json overrides a BART's `forced_bos_token_id`."""
    entries = read_json(directory / CONFIG_FILE)
    model_type = entries.get("model_type")
    if model_type in BERT_FAMILY_MODEL_TYPES:
        return read_bert_config(directory, model_name)
    if model_type != "bart":
        raise InputError(
            f"{model_name} is not a BART or a BERT-family encoder: its model_type is {model_type!r}; expected bart, "
            f"{', '.join(BERT_FAMILY_MODEL_TYPES)}."
        )
    generation_path = directory / GENERATION_CONFIG_FILE
    forced_token_id = read_json(generation_path).get("forced_bos_token_id") if generation_path.exists() else None
    if forced_token_id is not None:
        is_default = forced_token_id == entries.get("bos_token_id", BartConfig.bos_token_id)
        entries["forced_bos_token_id"] = None if is_default else forced_token_id
    return BartConfig.from_entries(entries, model_name)


def load_model_description(name: str | Path = DEFAULT_MODEL) -> ModelDescription:
    """Read the config, tokenizer and metadata of the BART, adapter or BERT `name`, a directory or a hub name."""
    directory, base_directory = resolve_model_directories(name)
    metadata = ModelMetadata.read(directory)
    if metadata is None:
        # The base model's selection thresholds do not apply to an adapter, but its text format does.
        base_metadata = ModelMetadata.read(base_directory) or ModelMetadata()
        metadata = ModelMetadata(base_metadata.text_format)
    config = _read_config(base_directory, str(name))
    if directory != base_directory and not isinstance(config, BartConfig):
        raise InputError(f"{name} is an adapter of a BERT-family encoder. Merge it with PEFT first.")
    separators = tuple(map(str, metadata.text_format.values()))
    tokenizer = Tokenizer(directory if has_tokenizer(directory) else base_directory, config, separators)
    return ModelDescription(config, tokenizer, metadata, has_span_head=(directory / SPAN_HEAD_FILE).exists())
