"""The settings of a training run. docs/training.md describes each key, and run.json stores them under these names."""

import os
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PlainSerializer,
    PlainValidator,
    PositiveFloat,
    PositiveInt,
)

from corrkg_jax.ranking.settings import MAX_BEAM_COUNT
from corrkg_jax.settings import Settings, SettingsSection
from corrkg_jax.training.inputs import DataInput, parse_data_inputs

HeadMode = Literal["joint", "alone", "none"]


def _convert_path_to_str(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _parse_train_inputs(value: Any) -> list[DataInput]:
    inputs = parse_data_inputs(value, "data.train")
    if not inputs:
        raise ValueError("data.train is empty; it needs at least one file or Document.")
    return inputs


def _parse_valid_inputs(value: Any) -> list[DataInput] | float:
    if not isinstance(value, Real):
        return parse_data_inputs(value, "data.valid")
    if not 0 < float(value) < 1:
        raise ValueError(f"data.valid should be files, or a fraction between 0 and 1 such as 0.1, not {value}.")
    return float(value)


def _serialize_inputs(value: list[DataInput] | float) -> list[str] | float:
    return list(map(str, value)) if isinstance(value, list) else value


ExpandedPath = Annotated[Path, AfterValidator(Path.expanduser)]
ModelName = Annotated[str, BeforeValidator(_convert_path_to_str)]
Probability = Annotated[float, Field(ge=0, le=1)]
TokenLimit = Annotated[int, Field(ge=3)]
"""It includes the two special tokens."""


class ModelSettings(SettingsSection):
    name: ModelName = "facebook/bart-base"
    dtype: Literal["float32", "bfloat16"] | None = None
    dropout: Annotated[float, Field(ge=0, lt=1)] | None = None
    save_int8: bool = False


class AdapterSettings(SettingsSection):
    rank: PositiveInt | None = None
    alpha: PositiveFloat | None = None


class HeadSettings(SettingsSection):
    train: HeadMode | None = None
    """The default is "joint" if the initial model has a span head or is a BERT, and "none" otherwise."""
    weight: PositiveFloat = 0.2
    learning_rate: PositiveFloat | None = None
    width: PositiveInt = 256
    layers: NonNegativeInt = 1


class KeywordSettings(SettingsSection):
    count: NonNegativeInt = 0
    epochs: PositiveInt = 4
    from_model: ModelName | None = None


class MaskingSettings(SettingsSection):
    documents: Probability = 0
    phrases: Probability = 0.7


class DataSettings(SettingsSection):
    train: Annotated[list[DataInput], PlainValidator(_parse_train_inputs), PlainSerializer(_serialize_inputs)]
    valid: Annotated[
        list[DataInput] | float, PlainValidator(_parse_valid_inputs), PlainSerializer(_serialize_inputs)
    ] = []
    most_documents: PositiveInt | None = None
    short_texts: Probability = 0
    max_source_tokens: TokenLimit = 512
    max_target_tokens: TokenLimit = 128
    encoding: str | None = None
    format: str | None = None
    sheet: str | None = None
    columns: dict[Literal["id", "title", "abstract", "keyphrases"], str] = {}
    normalise: bool = True
    cache_dir: ExpandedPath | None = None

    @property
    def inputs_by_split(self) -> dict[str, list[DataInput]]:
        """The inputs of "train" and, unless it is a held-out fraction, of "valid"."""
        return {"train": self.train} | ({"valid": self.valid} if isinstance(self.valid, list) else {})

    @property
    def read_options(self) -> dict[str, Any]:
        """The keyword arguments of `io.records.ReadOptions`."""
        return self.model_dump(include={"encoding", "format", "sheet", "columns"})


class TrainSettings(SettingsSection):
    epochs: PositiveInt | None = None
    max_steps: PositiveInt | None = None
    batch_size: PositiveInt = 48
    learning_rate: PositiveFloat = 3e-5
    warmup_steps: NonNegativeInt = 2000
    weight_decay: NonNegativeFloat = 0.01
    max_gradient_norm: PositiveFloat = 1.0
    likelihood: Literal["mean", "sum"] = "mean"
    accumulate: PositiveInt = 1
    rematerialise: bool = False
    shard_optimiser: bool = False
    checkpoint_every: PositiveInt = 1000
    log_every: PositiveInt = 1


class TransportSettings(SettingsSection):
    weight: NonNegativeFloat = 0.1
    masses: Literal["attention", "uniform"] = "attention"
    markers: bool = True
    iterations: PositiveInt = 50


class ValidationSettings(SettingsSection):
    every: PositiveInt | None = None
    f1_documents: NonNegativeInt = 200
    beams: Annotated[int, Field(ge=1, le=MAX_BEAM_COUNT)] | None = None


class TrainingConfig(Settings):
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    output_dir: ExpandedPath
    model: ModelSettings = ModelSettings()
    adapter: AdapterSettings = AdapterSettings()
    head: HeadSettings = HeadSettings()
    keywords: KeywordSettings = KeywordSettings()
    data: DataSettings
    masking: MaskingSettings = MaskingSettings()
    train: TrainSettings = TrainSettings()
    ot: TransportSettings = TransportSettings()
    validation: ValidationSettings = ValidationSettings()
