"""A run's output directory: its paths, its lock, and the settings that identify the run in run.json."""

import shutil
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Self

from corrkg_jax.errors import InputError
from corrkg_jax.io.readers import compute_input_digest
from corrkg_jax.ranking.settings import DEFAULT_BEAM_COUNT
from corrkg_jax.storage import acquire_file_lock, format_json, read_versioned_json, write_json
from corrkg_jax.training.config import TrainingConfig

FORMAT_VERSION = 2
_MUTABLE_SETTINGS = {
    "output_dir",
    "data.cache_dir",
    "train.accumulate",
    "train.rematerialise",
    "train.shard_optimiser",
    "train.checkpoint_every",
    "train.log_every",
    "validation.every",
}
"""These may change when a run is resumed."""


@dataclass(frozen=True)
class RunRecord:
    """The content of run.json."""

    settings: dict[str, Any]
    inherits_head: bool = True
    """Whether `head.train` defaults to "joint" if the initial model has a span head."""


def _migrate_version_1(entries: dict[str, Any]) -> dict[str, Any]:
    """Version 1 predates the span head. Its runs have none, even if their initial model has since gained one."""
    added_settings = {"head.train": None, "keywords.count": 0, "data.most_documents": None}
    return {"settings": added_settings | entries.get("settings", {}), "inherits_head": False}


def _compute_identity(config: TrainingConfig) -> dict[str, Any]:
    """Return the settings that determine the trained model, by dotted key. Data is identified by its content."""
    settings: dict[str, Any] = {}
    for name, value in config.model_dump(mode="json").items():
        if isinstance(value, dict):
            settings |= {f"{name}.{key}": nested_value for key, nested_value in value.items()}
        else:
            settings[name] = value
    for split, inputs in config.data.inputs_by_split.items():
        settings[f"data.{split}"] = [
            compute_input_digest(data_input) if isinstance(data_input, str) else data_input.digest
            for data_input in inputs
        ]
    settings["validation.beams"] = config.validation.beams or DEFAULT_BEAM_COUNT
    return {key: value for key, value in settings.items() if key not in _MUTABLE_SETTINGS}


class RunDirectory:
    """A context manager that locks `config.output_dir`. It rejects a locked directory, or one with another run.

    Of several processes, only the one with `is_owner` takes the lock and writes files other than checkpoints.
    """

    def __init__(self, config: TrainingConfig, is_owner: bool = True) -> None:
        self.is_owner = is_owner
        self.identity = _compute_identity(config)
        self.path = config.output_dir
        self.model_directory = self.path / "model"
        self.best_model_directory = self.path / "best"
        self.checkpoint_directory = self.path / "checkpoints"
        self.tensorboard_directory = self.path / "tensorboard"
        self.scratch_directory = self.path / "scratch"
        """Deleted when the run finishes."""
        self.metrics_path = self.path / "metrics.jsonl"
        self._record_path = self.path / "run.json"
        self._lock = ExitStack()

    def __enter__(self) -> Self:
        if not self.is_owner:
            return self
        self.path.mkdir(parents=True, exist_ok=True)
        error_message = f"Another run is using {self.path}. Wait for it, or choose another output_dir."
        with ExitStack() as lock:
            lock.enter_context(acquire_file_lock(self.path / "run.lock", error_message))
            self._check_or_write_record()
            self._lock = lock.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.close()

    def read_record(self) -> RunRecord:
        return read_versioned_json(self._record_path, FORMAT_VERSION, RunRecord, {1: _migrate_version_1})

    def _check_or_write_record(self) -> None:
        has_checkpoint = any(path.name.isdigit() for path in self.checkpoint_directory.glob("*"))
        has_weights = has_checkpoint or self.model_directory.exists() or self.best_model_directory.exists()
        has_logs = self.metrics_path.exists() or self.tensorboard_directory.exists()
        if (has_weights or has_logs) and not self._record_path.exists():
            raise InputError(f"{self.path} holds results that are not this run's. Choose another output_dir.")
        if has_weights:
            self._check_settings_are_unchanged()
            return
        entries = {"format_version": FORMAT_VERSION, "settings": self.identity}
        if self._record_path.exists() and self._record_path.read_text("utf-8") != format_json(entries):
            shutil.rmtree(self.scratch_directory, ignore_errors=True)
        write_json(self._record_path, entries)

    def _check_settings_are_unchanged(self) -> None:
        changes = [
            f"{key} was {stored_value} and is now {self.identity.get(key)}"
            for key, stored_value in self.read_record().settings.items()
            if stored_value != self.identity.get(key)
        ]
        if changes:
            raise InputError(f"{self.path} holds another run: {'; '.join(changes)}. Choose another output_dir.")
