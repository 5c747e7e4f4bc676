"""Removes a paper's front matter, publisher's notes, acknowledgements and references, for PDF and Word files."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

from corrkg_jax.errors import InputError
from corrkg_jax.io.records import Record
from corrkg_jax.io.streams import STANDARD_INPUT

MAX_PAPER_BYTES = 200 * 2**20

_MAX_FRONT_MATTER_BLOCKS = 150
_MAX_PROSE_CHARACTERS_BEFORE_ABSTRACT = 1000
_MIN_PROSE_CHARACTERS_BEFORE_BACK_MATTER = 200
_MAX_NOTE_CHARACTERS = 200
_LOOKAHEAD_BLOCKS = 12
_MAX_BLOCKS_PER_THREE_CITATIONS = 20
_MAX_CITATION_CONTINUATION_BLOCKS = 3

_SECTION_NUMBER_REGEX = r"(?:[\dIVX]+\.?|[A-Z]\.|\W)? ?"
_ABSTRACT_HEADING_PATTERN = re.compile(
    r"\W? ?(?:Abstract|A ?B ?S ?T ?R ?A ?C ?T|a b s t r a c t|Summary|SUMMARY)"
    r"(?:\s*[.:\u2013\u2014-]+\s*|$| (?=[A-Z]))"
)
_BACK_MATTER_HEADING_PATTERN = re.compile(
    rf"(?i){_SECTION_NUMBER_REGEX}(?:r ?eferences?(?: and notes| cited| list)?|notes and references|bibliography"
    r"|works cited|literature cited|acknowledge?ments?|author contributions|(?:conflicts? of|competing) interests?)"
    r"[.:]?$|(?:Acknowledge?ments?|ACKNOWLEDGE?MENTS?)[.:] "
)
_APPENDIX_HEADING_PATTERN = re.compile(
    rf"{_SECTION_NUMBER_REGEX}(?:Appendix|APPENDIX|Appendices|APPENDICES|Chapter \d|CHAPTER \d)\b.{{0,70}}$"
)
_YEAR_PATTERN = re.compile(r"\b(?:1[6-9]|20)\d\d[a-z]?\b")
_CITATION_PATTERN = re.compile(r"\[?(\d{1,3})(?:\] (?=[A-Z])|[\].]? ?(?=[A-Z]\.|[A-Z][\w-]+,? [A-Z][A-Z.,]))")
_AFFILIATION_PATTERN = re.compile(
    r"\b(?:Universit|Department|Dept\.|Institut|Laborator|School of|College|Faculty|Hospital|Academy"
    r"|Cent(?:er|re) (?:for|of))"
)
_NOTE_PATTERN = re.compile(
    r"\S@[^\s@]{1,255}\.\w|(?i:corresponding author|e-?mail|\bis with the\b|\bare with the\b|preprint submitted)"
    r"|^(?:(?:Manuscript r|R)eceived|Accepted|Revised|Published|Copyright|DOI|doi|ISSN|ISBN|PACS|ACM ISBN|arXiv:)"
    r"|^Citation:|^\W{0,2}\u00a9|^\d{4}-\d{3}[\dX]/"
)
_BYLINE_PATTERN = re.compile(
    r"[\u2217\u2020\u2021]|\(Dated: |[A-Z][\w.]{1,40},? [A-Z]\w+, (?:[A-Z][\w.]* ){1,6}\w+, [A-Z]"
)
_NOTE_PARAGRAPH_PATTERN = re.compile(
    r"ACM Reference [Ff]ormat|Permission to make digital|CCS C[Oo]|Authors?\W{1,3}s? (?:address|Contact)"
)


class TextBlock(NamedTuple):
    """A paragraph of a Word file, or a line of a PDF. `is_footnote` is set only on a PDF's first page."""

    text: str
    starts_paragraph: bool = True
    is_footnote: bool = False


def check_paper_size(path: Path, byte_count: int) -> None:
    if byte_count > MAX_PAPER_BYTES:
        raise InputError(f"{path} is larger than {MAX_PAPER_BYTES // 2**20} MiB, the limit for its format.")


def _is_prose(text: str) -> bool:
    """Return True if `text` has more than 5 words, of which more than 60% are lowercase."""
    words = text.split()
    return len(words) > 5 and sum(word.islower() and word.isalpha() for word in words) > 0.6 * len(words)


def _remove_front_matter(blocks: list[TextBlock]) -> list[TextBlock]:
    """Start after the heading "Abstract" or, without one, at the first prose paragraph if authors precede it."""
    first_blocks = blocks[:_MAX_FRONT_MATTER_BLOCKS]
    for index, block in enumerate(first_blocks):
        if heading_match := _ABSTRACT_HEADING_PATTERN.match(block.text):
            prose_characters = sum(len(previous.text) for previous in blocks[:index] if _is_prose(previous.text))
            if prose_characters < _MAX_PROSE_CHARACTERS_BEFORE_ABSTRACT:
                return [TextBlock(block.text[heading_match.end() :]), *blocks[index + 1 :]]
    paragraph_starts = [index for index, block in enumerate(first_blocks) if block.starts_paragraph or index == 0]
    has_author_details = False
    for start, end in pairwise([*paragraph_starts, len(first_blocks)]):
        paragraph = " ".join(block.text for block in blocks[start:end])
        if paragraph.count(" ") > 12 and _is_prose(paragraph):
            return blocks[start:] if has_author_details else blocks
        has_author_details = has_author_details or any(
            pattern.search(paragraph) for pattern in (_AFFILIATION_PATTERN, _NOTE_PATTERN, _BYLINE_PATTERN)
        )
    return blocks


def _find_citation_indices(blocks: list[TextBlock]) -> set[int]:
    """Return the block indices of runs of three or more consecutively numbered citations, which may lack a heading."""
    citations = [
        (index, int(match[1])) for index, block in enumerate(blocks) if (match := _CITATION_PATTERN.match(block.text))
    ]
    citation_indices: set[int] = set()
    for (start, first), (_, second), (end, third) in zip(citations, citations[1:], citations[2:], strict=False):
        is_consecutive = first + 2 == second + 1 == third
        if is_consecutive and end - start < _MAX_BLOCKS_PER_THREE_CITATIONS:
            citation_indices.update(range(start, end + 1))
            following_indices = range(end + 1, len(blocks))[:_MAX_CITATION_CONTINUATION_BLOCKS]
            citation_indices.update(takewhile(lambda index: not blocks[index].starts_paragraph, following_indices))
    return citation_indices


def _is_back_matter_heading(blocks: list[TextBlock], index: int) -> bool:
    block = blocks[index]
    if not (block.starts_paragraph and _BACK_MATTER_HEADING_PATTERN.match(block.text)):
        return False
    if "eference" not in block.text.lower():
        return True
    # A section can also discuss references. In a bibliography, at least a fifth of the blocks contain a year.
    following_blocks = blocks[index + 1 : index + 1 + _LOOKAHEAD_BLOCKS]
    year_count = sum(bool(_YEAR_PATTERN.search(following.text)) for following in following_blocks)
    return 5 * year_count >= len(following_blocks)


def _is_body_start(blocks: list[TextBlock], index: int) -> bool:
    """Return True if an appendix, or a run of `_LOOKAHEAD_BLOCKS` prose blocks, starts at `index`."""
    if _APPENDIX_HEADING_PATTERN.match(blocks[index].text):
        return True
    lookahead = blocks[index : index + _LOOKAHEAD_BLOCKS]
    is_full_length = len(lookahead) == _LOOKAHEAD_BLOCKS
    return blocks[index].starts_paragraph and is_full_length and all(_is_prose(block.text) for block in lookahead)


def _remove_back_matter(blocks: list[TextBlock]) -> list[TextBlock]:
    """Remove numbered citations, and all blocks from a back matter heading until the body resumes."""
    citation_indices = _find_citation_indices(blocks)
    body_blocks = []
    is_back_matter = False
    prose_characters = 0
    for index, block in enumerate(blocks):
        if prose_characters > _MIN_PROSE_CHARACTERS_BEFORE_BACK_MATTER and _is_back_matter_heading(blocks, index):
            is_back_matter = True
        elif is_back_matter and _is_body_start(blocks, index):
            is_back_matter = False
        if not is_back_matter and index not in citation_indices:
            body_blocks.append(block)
        if _is_prose(block.text):
            prose_characters += len(block.text)
    return body_blocks


def build_paper_record(path: Path, title: str, blocks: Sequence[TextBlock]) -> Record:
    """Return the record of a paper. `blocks` are those that follow its `title`."""
    segments = []
    is_note_paragraph = False
    for text, starts_paragraph, is_footnote in _remove_back_matter(_remove_front_matter(list(blocks))):
        is_note_paragraph = bool(
            (is_note_paragraph and not starts_paragraph)
            or _NOTE_PARAGRAPH_PATTERN.match(text)
            or (is_footnote and (_NOTE_PATTERN.search(text) or _AFFILIATION_PATTERN.search(text)))
        )
        is_note_line = len(text) < _MAX_NOTE_CHARACTERS and _NOTE_PATTERN.search(text) and not _is_prose(text)
        if not (is_note_paragraph or is_note_line):
            segments += ["\n\n" if starts_paragraph else "\n", text]
    document_id = "" if path == STANDARD_INPUT else path.name
    return Record({"id": document_id, "title": title, "text": "".join(segments).strip()}, str(path))
