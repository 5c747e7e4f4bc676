"""Locates a model's files: bundled, in a directory, or on the Hugging Face hub."""

import re
from pathlib import Path

from corrkg_jax.errors import InputError
from corrkg_jax.models.checkpoint.download import fetch_model
from corrkg_jax.models.checkpoint.file_names import ADAPTER_CONFIG_FILE, CONFIG_FILE
from corrkg_jax.storage import read_json

DEFAULT_MODEL = "default"

_BUNDLED_MODEL_DIRECTORY = Path(__file__).parents[2] / "default_model"
_HUB_NAME_PATTERN = re.compile(r"\w[\w.-]*(/[\w.-]+)?")


def resolve_model_directory(name: str | Path, revision: str | None = None) -> Path:
    """Return the directory `name`, or that of the hub model `name` at `revision`, downloaded if necessary."""
    if not isinstance(name, str | Path):
        raise InputError(f"A model's name should be a str or a Path, not {type(name).__name__}.")
    directory = _BUNDLED_MODEL_DIRECTORY if name == DEFAULT_MODEL else Path(name).expanduser()
    if not directory.is_dir():
        if isinstance(name, Path) or directory.exists() or not _HUB_NAME_PATTERN.fullmatch(name):
            raise InputError(f"There is no model directory {name}.")
        directory = fetch_model(name, revision)
    if not any((directory / file_name).is_file() for file_name in (CONFIG_FILE, ADAPTER_CONFIG_FILE)):
        hint = f" Did you mean {directory / 'model'}?" if (directory / "model").is_dir() else ""
        raise InputError(f"{name} is not a model: it has no {CONFIG_FILE} or {ADAPTER_CONFIG_FILE}.{hint}")
    return directory


def make_portable_name(name: str) -> str:
    """Return a name that resolves to the same model from any working directory."""
    directory = Path(name).expanduser()
    return str(directory.resolve()) if directory.is_dir() else name


def compute_model_fingerprint(name: str | Path) -> list[tuple[str, int, int]]:
    """Return the name, size and modification time of each of the model's files, which detects changes cheaply."""
    paths = sorted(path for path in resolve_model_directory(name).iterdir() if path.is_file())
    return [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in paths]


def list_shard_paths(index_path: Path) -> list[Path]:
    """Return the files of the sharded checkpoint whose index is `index_path`."""
    return [index_path.parent / name for name in sorted(set(read_json(index_path).get("weight_map", {}).values()))]
