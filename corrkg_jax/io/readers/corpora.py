"""Reads plain text, and the benchmark corpora that store keyphrases in a separate label file."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from corrkg_jax.errors import InputError
from corrkg_jax.io.keyword_lists import split_phrases
from corrkg_jax.io.readers.json_records import read_json_records
from corrkg_jax.io.records import ReadOptions, Record
from corrkg_jax.io.streams import STANDARD_INPUT, read_lines, read_text
from corrkg_jax.types import MAX_DOCUMENT_CHARACTERS

TITLE_END_PATTERN = re.compile("<eo[st]>")

_SOURCE_NAME_PATTERN = re.compile(r"(?:^|(?<=[._-]))(?:src|source|context)(?=(?:\.txt)?(?:\.gz)?$)", re.IGNORECASE)
_TARGET_NAMES = ("trg", "tgt", "target", "keyphrases", "allkeywords")


def find_target_file(path: Path) -> Path | None:
    """Return the line-aligned keyphrase file beside `path`, such as test_trg.txt for test_src.txt, or None."""
    if not _SOURCE_NAME_PATTERN.search(path.name):
        return None
    candidate_paths = (path.with_name(_SOURCE_NAME_PATTERN.sub(name, path.name)) for name in _TARGET_NAMES)
    return next(filter(Path.is_file, candidate_paths), None)


def find_label_file(path: Path) -> Path | None:
    """Return the file that contains the keyphrases of the documents in `path`, or None."""
    if path.suffix.lower() == ".abstr":
        label_path = path.with_suffix(".uncontr")
    elif (directory := path.absolute().parent).name == "docsutf8":
        label_path = directory.with_name("keys") / f"{path.stem}.key"
    else:
        return find_target_file(path)
    return label_path if label_path.is_file() else None


def read_plain_text(path: Path, options: ReadOptions) -> Iterator[Record]:
    fields: dict[str, object] = {"text": read_text(path, options.encoding, MAX_DOCUMENT_CHARACTERS)}
    if label_path := find_label_file(path):
        fields["keyphrases"] = list(split_phrases(read_text(label_path, options.encoding).replace("\n", ";")))
    fields["id"] = "" if path == STANDARD_INPUT else path.name
    yield Record(fields, str(path))


def read_hulth_abstract(path: Path, options: ReadOptions) -> Iterator[Record]:
    """Read a title line and an abstract. A line that starts with a tab continues the previous line."""
    text = read_text(path, options.encoding, MAX_DOCUMENT_CHARACTERS).replace("\n\t", " ")
    title, _, abstract = text.strip().partition("\n")
    fields: dict[str, object] = {"id": path.stem, "title": title, "abstract": abstract}
    if label_path := find_label_file(path):
        fields["keyphrases"] = list(split_phrases(read_text(label_path, options.encoding)))
    yield Record(fields, str(path))


def read_aligned_files(path: Path, options: ReadOptions) -> Iterator[Record]:
    """Read one document per line, as text or JSON, with the keyphrases on the same line of the target file, if any."""
    target_path = find_target_file(path)
    is_json = next(read_lines(path, options.encoding), "").lstrip().startswith("{")
    streams = [(read_json_records if is_json else _read_source_lines)(path, options)]
    if target_path:
        streams.append((read_json_records if is_json else _read_target_lines)(target_path, options))
    pending_lines = []  # An empty line is a document only if a non-empty line follows it.
    for line_records in zip_longest(*streams):
        pending_lines.append(line_records)
        nonempty_records = [record for record in line_records if record and any(record.fields.values())]
        if not nonempty_records:
            continue
        if None in line_records:
            raise InputError(
                f"{nonempty_records[0].location} has no corresponding line: {path} and {target_path} are not aligned."
            )
        yield from map(_merge_records, pending_lines)
        pending_lines.clear()


def _merge_records(records: tuple[Record, ...]) -> Record:
    """Merge the fields of `records`. The first record takes precedence."""
    fields = {name: value for record in reversed(records) for name, value in record.fields.items()}
    return Record(fields, records[0].location)


def _read_source_lines(path: Path, options: ReadOptions) -> Iterator[Record]:
    for line_number, line in enumerate(read_lines(path, options.encoding), 1):
        *titles, abstract = map(str.strip, TITLE_END_PATTERN.split(line, maxsplit=1))
        yield Record({"title": "".join(titles), "abstract": abstract}, f"{path}, line {line_number}")


def _read_target_lines(path: Path, options: ReadOptions) -> Iterator[Record]:
    for line_number, line in enumerate(read_lines(path, options.encoding), 1):
        yield Record({"keyphrases": list(split_phrases(line))}, f"{path}, line {line_number}")
