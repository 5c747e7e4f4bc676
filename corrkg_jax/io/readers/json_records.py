"""Reads JSON Lines, JSON arrays of records, concatenated multi-line records, and API responses that wrap records."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from corrkg_jax.errors import InputError
from corrkg_jax.io.readers.json_containers import create_record, split_columns, unwrap_records
from corrkg_jax.io.records import ReadOptions, Record
from corrkg_jax.io.streams import open_text, read_lines, read_text

_MAX_NESTING_DEPTH = 64
_SAMPLE_CHARACTERS = 2**16
_DECODER = json.JSONDecoder(strict=False)
_SEPARATOR_PATTERN = re.compile(r"[\s,\ufeff]*")


def _check_nesting_depth(value: Any) -> None:
    """Raise `RecursionError`, as the JSON decoder does at its limit, if `value` exceeds `_MAX_NESTING_DEPTH`."""
    containers = [value]
    for _ in range(_MAX_NESTING_DEPTH):
        children = chain.from_iterable(parent.values() if isinstance(parent, dict) else parent for parent in containers)
        containers = [child for child in children if isinstance(child, dict | list)]
    if containers:
        raise RecursionError


def _decode_record(text: str, offset: int, path: Path, line_number: int) -> tuple[Record, int]:
    """Return the record that starts at `offset`, on line `line_number`, and its end offset."""
    try:
        value, end_offset = _DECODER.raw_decode(text, offset)
        # The number of brackets bounds the depth, and is much faster to compute.
        if text.count("{", offset, end_offset) + text.count("[", offset, end_offset) > _MAX_NESTING_DEPTH:
            _check_nesting_depth(value)
        return create_record(value, f"{path}, line {line_number}"), end_offset
    except RecursionError:
        raise InputError(
            f"{path}, line {line_number} is nested more than {_MAX_NESTING_DEPTH} deep, the limit."
        ) from None
    except ValueError as error:
        error_offset = min(getattr(error, "pos", offset), len(text.rstrip()))
        error_line_number = line_number + text.count("\n", offset, error_offset)
        raise InputError(f"{path}, line {error_line_number} is not JSON ({getattr(error, 'msg', error)}).") from error


def _parse_records(text: str, path: Path, line_number: int) -> Iterator[Record]:
    """Yield the records in `text`, which starts on line `line_number`. They may be inside arrays."""
    offset = previous_record_offset = 0
    is_in_array = False
    while (offset := _SEPARATOR_PATTERN.match(text, offset).end()) < len(text):  # type: ignore[union-attr]
        if text[offset] == ("]" if is_in_array else "["):
            is_in_array = not is_in_array
            offset += 1
            continue
        line_number += text.count("\n", previous_record_offset, offset)
        previous_record_offset = offset
        record, offset = _decode_record(text, offset, path, line_number)
        yield record
    if is_in_array:
        raise InputError(f"{path} ends before its array does, so records may be missing.")


def _read_top_level_records(path: Path, options: ReadOptions) -> Iterator[Record]:
    """Stream JSON Lines one line at a time. Any other layout is read into memory."""
    with open_text(path, options.encoding) as file:
        sample = file.read(_SAMPLE_CHARACTERS).lstrip()
    first_line, line_feed, _ = sample.partition("\n")
    has_multiline_records = line_feed and not first_line.rstrip(" \t,").endswith("}")
    if sample.startswith("[") or has_multiline_records:
        yield from _parse_records(read_text(path, options.encoding), path, line_number=1)
    else:
        for line_number, line in enumerate(read_lines(path, options.encoding), 1):
            yield from _parse_records(line, path, line_number)


def read_json_records(path: Path, options: ReadOptions) -> Iterator[Record]:
    records = _read_top_level_records(path, options)
    first_records = list(islice(records, 2))
    if not first_records:
        raise InputError(f"{path} contains no documents.")
    if len(first_records) == 1 and (rows := split_columns(first_records[0], options)):
        yield from rows
        return
    for record in chain(first_records, records):
        inner_records = unwrap_records(record, options)
        yield from [record] if inner_records is None else inner_records
