"""Write-back: copies input files with text inserted, and keeps all their other bytes."""

import codecs
import logging
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import IO, NamedTuple

from corrkg_jax.io.keyword_lists import split_phrases
from corrkg_jax.io.records import SourceFile
from corrkg_jax.io.streams import BYTE_ORDER_MARK, open_verbatim_text
from corrkg_jax.text.phrase_keys import make_phrase_key
from corrkg_jax.text.words import collapse_whitespace

logger = logging.getLogger(__name__)

_UTF8 = "utf-8"


class Edit(NamedTuple):
    """Inserts `text` at `offset`, which counts characters as the readers see them: a line ending is one line feed."""

    offset: int
    text: str
    replaced_count: int = 0
    """The number of characters to delete there. Only the list of phrases that an earlier run added is replaced."""


class EditedRecord(NamedTuple):
    file: SourceFile
    edits: Sequence[Edit]


_OutputOpener = Callable[[Path, str], AbstractContextManager[IO[str]]]
OutputPart = EditedRecord | str
"""A record of an input in the output's format, or the text of one that was converted."""


def select_new_keywords(phrases: Sequence[str], existing_keywords: Iterable[str]) -> list[str]:
    """Return the `phrases` that, as a reader would split them, differ from all `existing_keywords` by phrase key."""
    known_keys = {make_phrase_key(keyword.lower()) for keyword in existing_keywords}
    new_keywords = []
    for phrase in phrases:
        keys = {make_phrase_key(part.lower()) for part in split_phrases(phrase)}
        if not keys <= known_keys:
            new_keywords.append(collapse_whitespace(phrase))
            known_keys |= keys
    return new_keywords


def _apply_edits(lines: Iterable[str], edits: Iterator[Edit]) -> Iterator[str]:
    """Yield `lines`, which have their original endings, with the sorted `edits`. Those get the nearest ending."""
    edit = next(edits, None)
    line_start = copied_end = 0
    newline = "\n"
    for line in lines:
        content = line.rstrip("\r\n")
        ending = line[len(content) :]
        newline = ending or newline
        content_end = line_start + len(content)
        while edit and edit.offset <= content_end:
            yield content[max(copied_end - line_start, 0) : edit.offset - line_start]
            yield edit.text.replace("\n", newline)
            copied_end = edit.offset + edit.replaced_count
            edit = next(edits, None)
        if copied_end <= content_end:
            yield line[max(copied_end - line_start, 0) :]
        line_start = content_end + 1


def _write_parts(parts: Iterable[OutputPart], output: IO[str]) -> set[str]:
    """Write the text of `parts`, and return the encodings of their files. Only the first file keeps its BOM."""
    encodings = set()
    for index, (file, group) in enumerate(groupby(parts, lambda part: getattr(part, "file", None))):
        if index:
            output.write("\n")  # The previous file may lack a final line ending.
        if file is None:
            output.writelines(map(str, group))
            encodings.add(_UTF8)
            continue
        with open_verbatim_text(file.path, file.encoding) as (lines, has_byte_order_mark):
            encodings.add(codecs.lookup(lines.encoding).name)
            if has_byte_order_mark and not index:
                output.write(BYTE_ORDER_MARK)
            edits = (
                edit
                for part in group
                if isinstance(part, EditedRecord)
                for edit in sorted(part.edits, key=attrgetter("offset"))
            )
            output.writelines(_apply_edits(lines, edits))
    return encodings


def write_edited_files(
    path: Path, parts: Iterable[OutputPart], open_output: _OutputOpener, needs_byte_order_mark: bool = False
) -> None:
    """Write `parts` to `path` in their files' encoding or, if that cannot hold them or the files differ, in UTF-8.

    `open_output` takes `path` and an encoding. With `needs_byte_order_mark`, a change to UTF-8 adds one.
    """
    with tempfile.TemporaryFile("w+", encoding=_UTF8, newline="", dir=path.parent) as text_file:

        def copy_text(encoding: str, prefix: str = "") -> None:
            text_file.seek(0)
            with open_output(path, encoding) as output:
                output.write(prefix)
                shutil.copyfileobj(text_file, output)

        encoding, *other_encodings = _write_parts(parts, text_file) or {_UTF8}
        try:
            copy_text(_UTF8 if other_encodings else encoding)
        except UnicodeEncodeError as error:
            copy_text(_UTF8, BYTE_ORDER_MARK * needs_byte_order_mark)
            if encoding != "ascii":
                logger.warning(f"{path} is in UTF-8, because {encoding} lacks {error.object[error.start]!r}.")
