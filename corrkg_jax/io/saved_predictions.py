"""Reads the output of an earlier run, and aligns its records with their documents. A mismatch is an error."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from corrkg_jax.errors import InputError
from corrkg_jax.io.fields import RecordFields
from corrkg_jax.io.keyword_lists import split_phrases
from corrkg_jax.io.readers.bibtex import decode_tex
from corrkg_jax.io.readers.formats import detect_format
from corrkg_jax.io.records import (
    ABSENT_PHRASES_COLUMN,
    DEFAULT_READ_OPTIONS,
    PRESENT_PHRASES_COLUMN,
    BibtexSource,
    InputName,
    ReadOptions,
    Record,
    TaggedSource,
)
from corrkg_jax.io.streams import get_suffix, read_lines
from corrkg_jax.io.writers.files import JSON_SUFFIXES
from corrkg_jax.io.writers.ris import PHRASE_NOTE_PREFIX, find_phrase_note
from corrkg_jax.settings import validate_entries
from corrkg_jax.types import Beam, Document, Evidence


class SavedPrediction(NamedTuple):
    """A record of an output file. `id` is empty if it has none, and `beams` is None without `--hypotheses`."""

    id: str
    phrases: tuple[str, ...]
    beams: tuple[Beam, ...] | None
    evidence: Evidence | None = None


def read_predictions(path: Path) -> Iterator[SavedPrediction]:
    for record in detect_format(path, DEFAULT_READ_OPTIONS).read(path, DEFAULT_READ_OPTIONS):
        prediction_id = RecordFields(record, DEFAULT_READ_OPTIONS).get_id()
        phrases = _parse_citation_phrases(record)
        if phrases is None:
            phrases = _parse_phrase_columns(record)
        yield SavedPrediction(prediction_id, phrases, _parse_beams(record), _parse_evidence(record))


def _parse_citation_phrases(record: Record) -> tuple[str, ...] | None:
    """Return the phrases that the RIS or BibTeX writer added to `record`, or None if neither wrote it."""
    if isinstance(record.source, TaggedSource) and (note := find_phrase_note(record.source)):
        return split_phrases(" ".join(note.lines).removeprefix(PHRASE_NOTE_PREFIX))
    if isinstance(record.source, BibtexSource) and PRESENT_PHRASES_COLUMN in record.fields:
        return split_phrases(decode_tex(record.fields[PRESENT_PHRASES_COLUMN]))
    return None


def _parse_phrase_columns(record: Record) -> tuple[str, ...]:
    """Return the present and then the absent phrases. If several runs added columns, the last run's are read."""
    present_column = next((name for name in list(record.fields)[::-1] if name.startswith(PRESENT_PHRASES_COLUMN)), "")
    absent_column = ABSENT_PHRASES_COLUMN + present_column.removeprefix(PRESENT_PHRASES_COLUMN)
    column_names = [present_column, absent_column] if absent_column in record.fields else [present_column]
    phrases: tuple[str, ...] = ()
    for name in column_names:
        options = ReadOptions(columns={"keyphrases": name}) if name else DEFAULT_READ_OPTIONS
        fields = RecordFields(record, options, keep_placeholders=True)
        fields.require_any_role("keyphrases")
        phrases += fields.get_keyphrases(split_phrases) or ()
    return phrases


def _parse_evidence(record: Record) -> Evidence | None:
    if not isinstance(entries := record.fields.get("evidence"), dict):
        return None
    return validate_entries(Evidence, entries, f"{record.location}: this evidence")


def _parse_beams(record: Record) -> tuple[Beam, ...] | None:
    if (texts := record.fields.get("hypotheses")) is None:
        return None
    try:
        beam_counts = record.fields.get("windows", [len(texts)])
        truncated_indices = set(record.fields.get("cut_off", ()))
        window_indices = [index for index, count in enumerate(beam_counts) for _ in range(min(count, len(texts)))]
        if not all(isinstance(text, str) for text in texts):
            raise TypeError("A hypothesis is not a string.")
        return tuple(
            Beam(text, beam_index in truncated_indices, window_index)
            for beam_index, (text, window_index) in enumerate(zip(texts, window_indices, strict=True))
        )
    except (TypeError, ValueError):
        raise InputError(f"{record.location}: these hypotheses are not as `corrkg decode` writes them.") from None


def _check_document_count(path: Path, actual_count: int, reference_name: InputName, expected_count: int) -> None:
    if actual_count != expected_count:
        raise InputError(
            f"{path} has {actual_count} documents but {reference_name} has {expected_count}, so they are not aligned."
        )


def read_aligned_lines(path: Path, min_count: int = 0) -> list[str]:
    """Read one line per document. Trailing empty lines are dropped, except as needed to return `min_count` lines."""
    if get_suffix(path) in JSON_SUFFIXES:
        raise InputError(f"{path} is JSON Lines, but with --source it and the gold must be line-aligned text.")
    lines = list(read_lines(path))
    while len(lines) > min_count and not lines[-1].strip():
        lines.pop()
    return lines


def read_phrase_lines(path: Path, reference_name: InputName, expected_count: int) -> list[tuple[str, ...]]:
    """Read one line of `;`-separated phrases for each of the `expected_count` documents of `reference_name`."""
    lines = read_aligned_lines(path, expected_count)
    _check_document_count(path, len(lines), reference_name, expected_count)
    return [split_phrases(line) for line in lines]


def read_matching_predictions(
    documents: Sequence[Document], reference_name: InputName, path: Path
) -> list[SavedPrediction]:
    """Return the prediction in `path` for each of `documents`. Error messages call their source `reference_name`."""
    if get_suffix(path) == ".txt":
        phrase_lists = read_phrase_lines(path, reference_name, len(documents))
        return [SavedPrediction("", phrases, None) for phrases in phrase_lists]
    predictions = list(read_predictions(path))
    _check_document_count(path, len(predictions), reference_name, len(documents))
    expected_ids = [document.id for document in documents]
    actual_ids = [prediction.id for prediction in predictions]
    if all(actual in ("", expected) for actual, expected in zip(actual_ids, expected_ids, strict=True)):
        return predictions
    if missing_ids := Counter(expected_ids) - Counter(actual_ids):
        raise InputError(
            f"{path} has no record for id {next(iter(missing_ids))!r} of {reference_name}, so they are not aligned."
        )
    prediction_by_id = dict(zip(actual_ids, predictions, strict=True))
    if len(prediction_by_id) < len(predictions):
        ((repeated_id, _),) = Counter(expected_ids).most_common(1)
        raise InputError(
            f"{path} is in another order than {reference_name}, and can't be matched as id {repeated_id!r} repeats."
        )
    return [prediction_by_id[document_id] for document_id in expected_ids]


def read_saved_beams(documents: Sequence[Document], path: Path) -> tuple[list[SavedPrediction], int | None]:
    """Return the predictions of a `--hypotheses` output, and its beam count per window (None if it has no beams)."""
    predictions = read_matching_predictions(documents, "the input", path)
    beam_counts: list[int] = []
    for prediction in predictions:
        if prediction.beams is None:
            raise InputError(f"{path} contains no hypotheses. Write it with --hypotheses.")
        beam_counts += Counter(beam.window_index for beam in prediction.beams).values()
    return predictions, max(beam_counts, default=None)
