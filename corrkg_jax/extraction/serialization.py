"""The directory of a saved extractor: settings in extractor.json, and corpus statistics in statistics.npz."""

import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from corrkg_jax.errors import InputError
from corrkg_jax.extraction.settings import KL_METHODS, ExtractSettings, find_unused_settings
from corrkg_jax.extraction.statistics import CorpusStatistics
from corrkg_jax.storage import check_directory_is_empty, read_versioned_json, write_directory_atomically, write_json
from corrkg_jax.text.vocabulary import Vocabulary

FORMAT_VERSION = 2
_METADATA_FILE = "extractor.json"
_STATISTICS_FILE = "statistics.npz"
_CANDIDATE_SETTING_NAMES = ("candidates", "min_words", "max_words", "stop_words")
_EMBEDDING_SETTING_NAMES = ("min_count", "epochs", "seed")


@dataclass(frozen=True)
class _ExtractorMetadata:
    """The contents of extractor.json. The field names are its keys."""

    settings: dict[str, Any]
    documents: int
    """The number of documents in the fitted corpus."""
    uris: dict[str, str] = field(default_factory=dict)
    """The URIs of the vocabulary's preferred forms."""


class SavedExtractor(NamedTuple):
    settings: ExtractSettings
    statistics: CorpusStatistics
    uris: dict[str, str]


def _migrate_version_1(entries: dict[str, Any]) -> dict[str, Any]:
    """Drop the stored settings that the method ignored. In version 1, only the KL methods used `min_count`."""
    if isinstance(settings := entries.get("settings"), dict):
        method = str(settings.get("method"))
        ignored_names = find_unused_settings(method) | (set() if method in KL_METHODS else {"min_count"})
        entries["settings"] = {name: value for name, value in settings.items() if name not in ignored_names}
    return entries


def save_extractor(
    directory: Path, settings: ExtractSettings, vocabulary: Vocabulary, statistics: CorpusStatistics
) -> None:
    """Write a new `directory`. It stores the entries of `vocabulary`, so that it does not depend on their file."""
    check_directory_is_empty(directory)
    unused_names = find_unused_settings(settings.method)
    stored_settings = {name: value for name, value in settings if name not in unused_names}
    stored_settings["vocabulary"] = vocabulary.preferred_by_term or None
    metadata = _ExtractorMetadata(stored_settings, statistics.document_count, vocabulary.uris)
    with write_directory_atomically(directory) as temporary_directory:
        write_json(temporary_directory / _METADATA_FILE, {"format_version": FORMAT_VERSION, **vars(metadata)})
        np.savez(temporary_directory / _STATISTICS_FILE, keys=statistics.keys, values=statistics.values)


def load_extractor(directory: Path, overrides: dict[str, Any]) -> SavedExtractor:
    """Read `directory` and apply `overrides`, which must not change a setting that the statistics depend on."""
    metadata_path = directory / _METADATA_FILE
    if not metadata_path.is_file():
        raise InputError(f"{directory} is not a saved extractor: it has no {_METADATA_FILE}.")
    metadata = read_versioned_json(metadata_path, FORMAT_VERSION, _ExtractorMetadata, {1: _migrate_version_1})
    try:
        fitted_settings = ExtractSettings(**metadata.settings)
        with np.load(directory / _STATISTICS_FILE, allow_pickle=False) as arrays:
            statistics = CorpusStatistics(metadata.documents, arrays["keys"], arrays["values"])
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"The extractor in {directory} is damaged: {error}.") from error

    compatible_methods = KL_METHODS if fitted_settings.is_kl_method else (fitted_settings.method,)
    if overrides.get("method", fitted_settings.method) not in compatible_methods:
        raise InputError(f"{directory} was fitted with method = {fitted_settings.method}, which can't change.")
    settings = ExtractSettings(**metadata.settings | overrides)
    _check_fitted_settings(directory, fitted_settings, settings)
    return SavedExtractor(settings, statistics, {} if "vocabulary" in overrides else metadata.uris)


def _check_fitted_settings(directory: Path, fitted_settings: ExtractSettings, settings: ExtractSettings) -> None:
    """Raise `InputError` if `settings` changes a value that the statistics in `directory` depend on."""
    fixed_names = _CANDIDATE_SETTING_NAMES + (_EMBEDDING_SETTING_NAMES if fitted_settings.is_kl_method else ())
    for name in fixed_names:
        fitted_value, value = getattr(fitted_settings, name), getattr(settings, name)
        is_changed = set(fitted_value) != set(value) if isinstance(value, tuple) else fitted_value != value
        if is_changed:
            raise InputError(f"{directory} was fitted with {name} = {fitted_value}, which can't change.")
