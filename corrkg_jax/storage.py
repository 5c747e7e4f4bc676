"""File system helpers: versioned JSON, atomic writes, file locks and the cache directory."""

import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from corrkg_jax.errors import InputError
from corrkg_jax.settings import DataT, validate_entries

Migration = Callable[[dict[str, Any]], dict[str, Any]]
"""Converts the entries of one format version to those of the next."""


def get_cache_directory(name: str = "") -> Path | None:
    """Return the subdirectory `name` of this package's cache, or None if it is not writable."""
    try:
        directory = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "corrkg" / name
        directory.mkdir(parents=True, exist_ok=True, mode=0o700)
    except (OSError, RuntimeError):  # Path.home raises RuntimeError for a user without a home directory.
        return None
    return directory if os.access(directory, os.W_OK) else None


def create_file_like(path: Path, reference: Path) -> Path:
    """Create `path` with the permissions of `reference`, if that exists, and return it."""
    path.touch(mode=reference.stat().st_mode & 0o777 | 0o600 if reference.exists() else 0o666)
    return path


@contextmanager
def write_file_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary file, which replaces `path` and keeps its permissions if the context exits normally."""
    path = path.resolve()
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}.new")
    try:
        yield create_file_like(temporary_path, path)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


@contextmanager
def write_directory_atomically(directory: Path) -> Iterator[Path]:
    """Yield a temporary directory, which is renamed to `directory`. If that exists, each file is replaced instead."""
    directory = directory.resolve()
    temporary_directory = directory.with_name(f".{directory.name}.new")
    shutil.rmtree(temporary_directory, ignore_errors=True)
    temporary_directory.mkdir(parents=True)
    try:
        yield temporary_directory
        if not directory.exists():
            temporary_directory.rename(directory)
        else:
            for path in sorted(temporary_directory.iterdir()):
                path.replace(directory / path.name)
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)


def check_directory_is_empty(directory: Path) -> None:
    """Raise `InputError` unless `directory` is missing or empty."""
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise InputError(f"{directory} already exists, and is never overwritten. Choose another name.")


def read_json(path: Path) -> dict[str, Any]:
    try:
        entries = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}.") from error
    if not isinstance(entries, dict):
        raise InputError(f"{path} is damaged: it should hold a JSON object.")
    return entries


def format_json(entries: dict[str, Any]) -> str:
    return json.dumps(entries, indent=2) + "\n"


def write_json(path: Path, entries: dict[str, Any]) -> None:
    with write_file_atomically(path) as temporary_path:
        temporary_path.write_text(format_json(entries), encoding="utf-8")


def read_versioned_json(
    path: Path, version: int, data_type: type[DataT], migrations: Mapping[int, Migration] | None = None
) -> DataT:
    """Read the dataclass `data_type` at format `version`. `migrations` are keyed by the version that they upgrade."""
    entries = read_json(path)
    stored_version = entries.pop("format_version", None)
    while migrations and isinstance(stored_version, int) and stored_version in migrations:
        entries = migrations[stored_version](entries)
        stored_version += 1
    if stored_version != version:
        raise InputError(
            f"{path} has format version {stored_version}, and this release reads {version}. Upgrade corrkg-jax."
        )
    return validate_entries(data_type, entries, path)


@contextmanager
def acquire_file_lock(path: Path, error_message: str) -> Iterator[None]:
    """Hold the lock file `path`. If another process holds it, raise `InputError(error_message)` without waiting."""
    from filelock import FileLock, Timeout

    try:
        lock = FileLock(path).acquire(blocking=False)
    except Timeout:
        raise InputError(error_message) from None
    with lock:
        yield


def allocate_file(path: Path, byte_count: int) -> None:
    """Extend `path` with zeros to `byte_count`. Free space is checked, because a full disk makes mmap raise SIGBUS."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with path.open("ab") as file:
        missing_bytes = byte_count - file.tell()
        if missing_bytes > shutil.disk_usage(path).free:
            raise InputError(f"{path} needs {missing_bytes / 1e9:.1f} GB, which its disk does not have free.")
        file.truncate(byte_count)
