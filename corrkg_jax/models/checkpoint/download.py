"""Fetches a model from the Hugging Face hub. A cached copy is used only if it has every file that its listing has."""

import hashlib
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from corrkg_jax.errors import InputError
from corrkg_jax.hub import HubError, download_files, find_cached_files, find_cached_snapshot, list_cached_files
from corrkg_jax.models.checkpoint import file_names
from corrkg_jax.models.tokenizer import TOKENIZER_CONFIG_FILE, has_tokenizer
from corrkg_jax.storage import read_json

_SAFETENSORS_PATTERNS = ("model*.safetensors*", file_names.ADAPTER_WEIGHTS_FILE)
_OTHER_FILES = (
    file_names.CONFIG_FILE,
    file_names.ADAPTER_CONFIG_FILE,
    file_names.GENERATION_CONFIG_FILE,
    file_names.METADATA_FILE,
    file_names.SPAN_HEAD_FILE,
    file_names.KEYWORD_CLASSIFIER_FILE,
    "tokenizer.json",
)
_LEGACY_TOKENIZER_FILES = ("vocab.json", "merges.txt", "vocab.txt", TOKENIZER_CONFIG_FILE)
_WEIGHTS_SHA256_BY_REVISION = {
    ("facebook/bart-base", "aadd2ab0ae0c8268c7c9693540e9904811f36177"): (
        "1bd3ac8e5b3ac71c77cf18fbcd8b113e0bfceced94c5cfbbb9a2b4bb4781190b"
    )
}
"""The base of the bundled adapter. A mirror that has only `main` serves it if that has these weights."""


def _select_model_files(paths: Sequence[str]) -> list[str]:
    """Return the files that loading reads. Pickles are never downloaded."""
    top_paths = [path for path in paths if "/" not in path]
    weight_paths = [path for path in top_paths if any(map(partial(fnmatchcase, path), _SAFETENSORS_PATTERNS))]
    other_names = _OTHER_FILES + (() if "tokenizer.json" in paths else _LEGACY_TOKENIZER_FILES)
    other_names += () if weight_paths else (file_names.FLAX_WEIGHTS_FILE,)
    return weight_paths + [path for path in top_paths if path in other_names]


def _find_transformers_checkpoint(name: str, revision: str | None) -> Path | None:
    """Return a copy that transformers cached without a listing, if transformers also wrote the checkpoint.

    This package's `config.json` has no `transformers_version`, so such a model has no span head or metadata to miss.
    """
    directory = find_cached_snapshot(name, "model", revision)
    if not directory or list_cached_files(name, "model", revision) is not None:
        return None
    config_path = directory / file_names.CONFIG_FILE
    has_weights = any((directory / path).exists() for path in (file_names.WEIGHTS_FILE, file_names.SHARD_INDEX_FILE))
    is_usable = has_weights and has_tokenizer(directory) and config_path.exists()
    return directory if is_usable and "transformers_version" in read_json(config_path) else None


def _find_cached_model(name: str, revision: str | None) -> Path | None:
    cached_files = find_cached_files(name, "model", revision, _select_model_files)
    return cached_files[0] if cached_files else None


def _download_model(name: str, revision: str | None) -> Path:
    try:
        return download_files(name, "model", revision, _select_model_files)[0]
    except HubError as error:
        if directory := _find_transformers_checkpoint(name, revision):
            return directory
        full_name = f"{name} (revision {revision})" if revision else name
        if not error.is_unreachable:
            raise InputError(
                f"{full_name} is not a directory, and downloading it from the Hugging Face hub failed: {error}"
            ) from error
        state = "only partly downloaded" if find_cached_snapshot(name, "model", revision) else "not on this machine yet"
        raise InputError(
            f"{full_name} is {state}, and the Hugging Face hub can't be reached. Go online for one run, or run "
            f"`hf download {name}` elsewhere and copy that machine's ~/.cache/huggingface here."
        ) from error


def _has_weights(directory: Path, expected_sha256: str) -> bool:
    """The cache names a large file's blob after its SHA-256, which saves reading it."""
    if not (path := directory / file_names.WEIGHTS_FILE).is_file():
        return False
    if path.is_symlink():
        return path.resolve().name == expected_sha256
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == expected_sha256


def fetch_model(name: str, revision: str | None = None) -> Path:
    """Return the directory of a complete copy of the hub model `name`. If one is cached, no request is made."""
    if directory := _find_cached_model(name, revision):
        return directory
    if not (expected_sha256 := _WEIGHTS_SHA256_BY_REVISION.get((name, revision or ""))):
        return _download_model(name, revision)
    if (directory := _find_cached_model(name, None)) and _has_weights(directory, expected_sha256):
        return directory
    try:
        return _download_model(name, revision)
    except InputError:
        if _has_weights(directory := fetch_model(name), expected_sha256):
            return directory
        raise
