"""Downloads data sets from the Hugging Face hub: `hf://datasets/OWNER/NAME/FILE_OR_SPLIT`."""

import re
from fnmatch import fnmatchcase
from functools import partial
from itertools import takewhile
from pathlib import Path

from corrkg_jax.errors import InputError
from corrkg_jax.hub import HubError, download_files, find_cached_files

_ADDRESS_PATTERN = re.compile(r"hf://datasets/(?P<repository>[\w.-]+/[\w.-]+)(?:@(?P<revision>[^/]+))?/(?P<file>\w.*)")
_SPLIT_SYNONYMS = (
    ("train", "training"),
    ("validation", "valid", "dev", "val"),
    ("test", "testing", "eval", "evaluation"),
)
_DELIMITER = "[-._ 0-9]"
_EXTENSIONS = ("jsonl", "json", "jsonl.gz", "json.gz", "parquet", "csv", "tsv", "csv.gz")
"""In order of preference, for a repository that has a split in several formats."""


def _build_name_regex(split_name: str) -> str:
    """Return the pattern of a file or directory name that has a keyword of the split between delimiters."""
    keywords = next((names for names in _SPLIT_SYNONYMS if split_name in names), (split_name,))
    return rf"(?:[^/]*{_DELIMITER})?(?:{'|'.join(map(re.escape, keywords))})(?:{_DELIMITER}[^/]*)?"


def _select_split_paths(split_name: str, paths: list[str]) -> list[str]:
    """Apply the hub's "File names and splits" rules: numbered shards, or else a directory's name, or else a file's."""
    name_regex = _build_name_regex(split_name)
    path_regexes = (
        rf"data/{re.escape(split_name)}-\d{{5}}-of-\d{{5}}[^/]*",
        rf"(?:.*/)?{name_regex}/.*",
        rf"(?:.*/)?{name_regex}",
    )
    visible_paths = [path for path in paths if not path.startswith(".") and "/." not in path]
    for path_regex in path_regexes:
        matches = [path for path in visible_paths if re.fullmatch(path_regex, path)]
        for extension in _EXTENSIONS:
            if selected_paths := [path for path in matches if path.endswith(f".{extension}")]:
                return selected_paths
    return []


def _get_configuration_name(path: str, split_name: str) -> str:
    """Return the directory of `path`, without its part from a directory that is named after the split."""
    name_regex = _build_name_regex(split_name)
    return "/".join(takewhile(lambda name: not re.fullmatch(name_regex, name), path.split("/")[:-1])) or "."


def _select_paths(address: str, file_or_split: str, paths: list[str]) -> list[str]:
    is_split = "." not in file_or_split
    if is_split:
        selected_paths = _select_split_paths(file_or_split, paths)
    else:
        depth = file_or_split.count("/")
        matches = (path for path in paths if fnmatchcase(path, file_or_split))
        selected_paths = [path for path in matches if "**" in file_or_split or path.count("/") == depth]
    if not selected_paths:
        description = f"{file_or_split}.jsonl, nor another of that split" if is_split else file_or_split
        raise InputError(f"{address} does not exist: the repository has no file {description}.")
    configuration_names = sorted({_get_configuration_name(path, file_or_split) for path in selected_paths})
    if is_split and len(configuration_names) > 1:
        raise InputError(
            f"{address} matches several directories: {', '.join(configuration_names)}. Select one, as in "
            "DIRECTORY/*.parquet."
        )
    return sorted(selected_paths)


def download_dataset_files(address: str) -> list[Path]:
    """Return the local files of `address`, from the cache if the hub fails. No loading script is run."""
    if not (match := _ADDRESS_PATTERN.fullmatch(address)) or ".." in match["file"]:
        raise InputError(f"{address} should have the form hf://datasets/OWNER/NAME/FILE_OR_SPLIT.")
    request = match["repository"], "dataset", match["revision"], partial(_select_paths, address, match["file"])
    try:
        directory, paths = download_files(*request)
    except HubError as error:
        if not (cached_files := find_cached_files(*request)):
            raise InputError(f"The Hugging Face hub did not supply {address}: {error}") from error
        directory, paths = cached_files
    return [directory / path for path in paths]
