"""Loads and saves all the files of a model directory."""

import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from corrkg_jax.models.checkpoint.adapter import LoraAdapter
from corrkg_jax.models.checkpoint.bert import read_bert_weights, write_bert
from corrkg_jax.models.checkpoint.file_names import (
    CONFIG_FILE,
    GENERATION_CONFIG_FILE,
    INT8_WEIGHTS_FILE,
    KEYWORD_CLASSIFIER_FILE,
    METADATA_FILE,
    SPAN_HEAD_FILE,
)
from corrkg_jax.models.checkpoint.files import DEFAULT_MODEL, resolve_model_directory
from corrkg_jax.models.checkpoint.metadata import ModelDescription, load_model_description, resolve_model_directories
from corrkg_jax.models.checkpoint.weights import read_bart_weights, read_component, write_bart_weights, write_component
from corrkg_jax.models.config import BartConfig
from corrkg_jax.storage import write_json

_NO_REPEAT_NGRAM_SIZE = 3
"""Makes transformers' `generate` block repeated trigrams, as this package's beam search does."""


@dataclass(frozen=True)
class ModelBundle(ModelDescription):
    """A model's config, tokenizer, metadata and NumPy weights, with its adapter, span head and keyword classifier."""

    weights: dict[str, Any]
    """The flat dictionary that `Bart` or `Bert` takes. With an `adapter`, these are the base model's weights."""
    adapter: LoraAdapter | None = None
    head_weights: dict[str, Any] = field(default_factory=dict)
    """The flat dictionary that `SpanHead` takes. It is empty if the model has no span head."""
    keyword_weights: dict[str, Any] = field(default_factory=dict)
    """The keyword classifier's arrays. It is empty if the model has no keyword classifier."""
    is_stored_in_int8: bool = False
    """Whether `save` quantizes a BERT's matrices. `weights` are in float32 either way."""

    @classmethod
    def load(
        cls, name: str | Path = DEFAULT_MODEL, needs_decoder: Callable[[ModelDescription], bool] = lambda _: True
    ) -> "ModelBundle":
        """Load a BART, a LoRA adapter with its base model, or a BERT-family encoder.

        Args:
            name: A directory, a Hugging Face hub name, or "default" for the bundled model.
            needs_decoder: Called with the model's description. If it returns False, the decoder's weights are not
                read, which is much faster.

        Returns:
            The bundle, with the adapter not yet merged.

        Raises:
            InputError: If the model cannot be found, or its files are invalid.
        """
        directory, base_directory = resolve_model_directories(name)
        description = load_model_description(name)
        include_decoder = needs_decoder(description)
        adapter = LoraAdapter.read(directory, include_decoder)
        if isinstance(description.config, BartConfig):
            weights = read_bart_weights(base_directory, description.config, include_decoder)
        else:
            weights = read_bert_weights(base_directory, description.config)
        if adapter:
            adapter.check_shapes(weights, directory)
        return cls(
            **vars(description),
            weights=weights,
            adapter=adapter,
            head_weights=read_component(directory / SPAN_HEAD_FILE),
            keyword_weights=read_component(directory / KEYWORD_CLASSIFIER_FILE),
            is_stored_in_int8=(directory / INT8_WEIGHTS_FILE).exists(),
        )

    def merge_adapter(self) -> "ModelBundle":
        """Return an equivalent bundle without an adapter."""
        return replace(self, weights=self.adapter.merge_into(self.weights), adapter=None) if self.adapter else self

    def save(self, directory: Path) -> None:
        """Write the files that `load` reads into `directory`. transformers or, for an adapter, PEFT reads them too."""
        directory.mkdir(parents=True, exist_ok=True)
        self.metadata.write(directory)
        if not self.adapter or self.tokenizer.directory != resolve_model_directory(
            self.adapter.base_name, self.adapter.base_revision
        ):
            self.tokenizer.save(directory)
        if self.adapter:
            self.adapter.write(directory)
        elif isinstance(self.config, BartConfig):
            _write_bart_configs(directory, self.config)
            write_bart_weights(directory, self.config, self.weights)
        else:
            write_bert(directory, self.config, self.weights, self.tokenizer, self.is_stored_in_int8)
        if self.head_weights:
            write_component(directory / SPAN_HEAD_FILE, self.head_weights)
        if self.keyword_weights:
            write_component(directory / KEYWORD_CLASSIFIER_FILE, self.keyword_weights)
        for path in directory.glob("*.safetensors"):  # safetensors creates its files with mode 0600.
            shutil.copymode(directory / METADATA_FILE, path)


def _write_bart_configs(directory: Path, config: BartConfig) -> None:
    entries = asdict(config)
    architecture = {"model_type": "bart", "architectures": ["BartForConditionalGeneration"]}
    write_json(directory / CONFIG_FILE, architecture | entries)
    generation_entries = {name: value for name, value in entries.items() if name.endswith("_token_id")} | {
        "forced_bos_token_id": config.first_token_id,
        "forced_eos_token_id": config.eos_token_id,
        "no_repeat_ngram_size": _NO_REPEAT_NGRAM_SIZE,
    }
    write_json(directory / GENERATION_CONFIG_FILE, generation_entries)
