"""Resolves input names to files."""

import glob
import hashlib
from collections.abc import Iterable
from itertools import filterfalse
from pathlib import Path

from corrkg_jax.errors import InputError
from corrkg_jax.io.readers.corpora import find_label_file
from corrkg_jax.io.readers.hub_datasets import download_dataset_files
from corrkg_jax.io.records import InputName
from corrkg_jax.io.streams import STANDARD_INPUT

_IGNORED_PREFIXES = (".", "~$")
"""Of hidden files and Office's lock files."""


def _is_job_marker(path: Path) -> bool:
    """Spark and Hadoop write files such as `_SUCCESS` and `_metadata` beside their output."""
    return path.name.startswith("_") and not path.suffix


def _list_directory_documents(directory: Path) -> list[Path]:
    """Return the files under `directory` in sorted order, without hidden files and label files."""
    if (directory / "docsutf8").is_dir():
        directory /= "docsutf8"

    def is_visible(path: Path) -> bool:
        return not _is_job_marker(path) and not any(
            part.startswith(_IGNORED_PREFIXES) for part in path.relative_to(directory).parts
        )

    # A .contr file lists an Inspec abstract's controlled terms, which are not used.
    paths = sorted(
        path for path in directory.rglob("*") if is_visible(path) and not path.is_dir() and path.suffix != ".contr"
    )
    label_paths = set(map(find_label_file, paths))
    return [path for path in paths if path not in label_paths]


def resolve_input_name(name: InputName) -> list[Path]:
    """Return the document files that `name` refers to, and download them first if it is a hub address."""
    if str(name).startswith("hf://"):
        return download_dataset_files(str(name))
    path = Path(name).expanduser()
    if path.is_dir():
        if paths := _list_directory_documents(path):
            return paths
        raise InputError(f"The directory {name} contains no documents.")
    if path == STANDARD_INPUT or path.exists():
        return [path]
    if paths := sorted(filterfalse(_is_job_marker, map(Path, glob.glob(str(path), recursive=True)))):  # noqa: PTH207
        return paths
    raise InputError(f"There is no file {name}.")


def list_input_files(names: Iterable[InputName]) -> list[Path]:
    """Return every file that reading `names` opens, including label files."""
    document_paths = (path for name in names for path in resolve_input_name(name))
    return [
        path for document_path in document_paths for path in (document_path, find_label_file(document_path)) if path
    ]


def compute_input_digest(name: InputName) -> str:
    """Return a hash of the contents of a file, a directory or a data set."""
    combined_hash = hashlib.sha256()
    for path in list_input_files([name]):
        with path.open("rb") as file:
            combined_hash.update(hashlib.file_digest(file, "sha256").digest())
    return f"sha256:{combined_hash.hexdigest()[:24]}"
