"""Reads a PDF's title and text in stored order, without running headers, page numbers and line numbers."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, groupby, pairwise
from pathlib import Path
from statistics import median
from threading import Lock
from typing import Any, NamedTuple

from corrkg_jax.errors import InputError
from corrkg_jax.io.readers.papers import MAX_PAPER_BYTES, TextBlock, build_paper_record, check_paper_size
from corrkg_jax.io.readers.pdf_glyphs import PageGlyphs
from corrkg_jax.io.records import ReadOptions, Record
from corrkg_jax.io.streams import open_binary
from corrkg_jax.text.words import collapse_whitespace
from corrkg_jax.types import MAX_DOCUMENT_CHARACTERS

MAX_PAGES = 1000

_PDFIUM_LOCK = Lock()
"""PDFium is not thread-safe, even across documents. Its objects are closed before this is released."""
_MIN_LETTERS_PER_PAGE = 20
_FONT_SIZE_TOLERANCE = 0.4
_LARGE_FONT_RATIO = 1.05
"""A font is larger than the body's if it exceeds this multiple of it."""
# PDFium marks a hyphen at the end of a line with U+0002 or U+FFFE.
_LINE_PATTERN = re.compile(r"[^\r\n\x02\ufffe]+[\x02\ufffe]?")
_LINE_END_HYPHEN_PATTERN = re.compile("[\x02\ufffe]")
_LINE_NUMBER_PATTERN = re.compile(r"^(\d{1,4})(?: |$)")
_FOOTNOTE_MARKS_PATTERN = re.compile(r"(?>[ ,*\u2217\u22c6\u2020\u2021\u2729\u2606]|\?(?=[?,])|(?<=\?)\?){1,20}$")
_JOURNAL_HEADER_PATTERN = re.compile(
    r"(?i)\b(?:journal|proceedings|transactions|annals|bulletin|letters|archives) (?:of|on|in)\b|\b(?:journal|letters)$"
    r"|\bvol(?:\.|ume) ?\d|\bISSN|\bdoi\b|arXiv:|https?:|www\.|contents lists|manuscript no"
    r"|^\W*(?:research|original|review) (?:article|paper|research)\W*$"
    r"|^\W*(?:article|open access|letter|review)\W*$"
)


class _Line(NamedTuple):
    text: str
    font_size: float
    width: float
    relative_y: float
    """The vertical position, from 0 at the bottom of the page to 1 at the top."""


_Page = list[_Line]


def _extract_lines(page: Any) -> _Page:
    with closing(page), closing(page.get_textpage()) as text_page:
        if text_page.count_chars() > MAX_DOCUMENT_CHARACTERS:
            raise ValueError("a page has too many characters")
        glyphs = PageGlyphs(text_page)
        # This has one character for each of the page's, so its offsets are PDFium's.
        page_text = "".join(text[:1] or " " for text in glyphs.characters)
        lines = []
        for match in _LINE_PATTERN.finditer(page_text):
            offsets = [
                offset
                for offset in range(*match.span())
                if page_text[offset].isalnum() and offset in glyphs.glyph_by_offset
            ]
            if not offsets:
                continue
            sampled_offsets = offsets[len(offsets) // 6 :: len(offsets) // 3 + 1]
            font_size = round(max(glyphs.glyph_by_offset[offset].font_size for offset in sampled_offsets), 1)
            left, bottom, _, _ = text_page.get_charbox(offsets[0])
            _, _, right, _ = text_page.get_charbox(offsets[-1])
            text = _LINE_END_HYPHEN_PATTERN.sub("-", "".join(glyphs.characters[slice(*match.span())]))
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")  # Combines surrogate pairs.
            if font_size:  # It is zero for text rotated by 90 degrees, as in a margin.
                lines.append(_Line(collapse_whitespace(text), font_size, right - left, bottom / page.get_height()))
    return lines


def _remove_line_numbers(page: _Page) -> _Page:
    """Remove leading numbers if the majority of lines are numbered consecutively, as in a manuscript under review."""
    line_numbers = [int(match[1]) for line in page if (match := _LINE_NUMBER_PATTERN.match(line.text))]
    consecutive_count = sum(current == previous + 1 for previous, current in pairwise(line_numbers))
    if 2 * consecutive_count <= len(page):
        return page
    return [line._replace(text=text) for line in page if (text := _LINE_NUMBER_PATTERN.sub("", line.text))]


def _read_pages(path: Path) -> tuple[list[_Page], str]:
    """Return the pages, and the title in the file's metadata."""
    import pypdfium2

    with open_binary(path) as file:
        content = file.read(MAX_PAPER_BYTES + 1)
    check_paper_size(path, len(content))
    try:
        with _PDFIUM_LOCK, closing(pypdfium2.PdfDocument(content)) as document:
            if len(document) > MAX_PAGES:
                raise InputError(f"{path} has more than {MAX_PAGES:,} pages, the limit. Split it.")
            pages = [_remove_line_numbers(_extract_lines(page)) for page in document]
            return pages, document.get_metadata_value("Title")
    except InputError:
        raise
    except (pypdfium2.PdfiumError, ValueError) as error:
        if re.search("password|security", str(error), re.IGNORECASE):
            raise InputError(f"{path} is encrypted. Save a copy without its password.") from error
        raise InputError(f"{path} is damaged, or is not a PDF: {error}") from error


def _extract_letters(text: str) -> str:
    return re.sub(r"[\W\d_]+", "", text).lower()


def _find_edge_lines(page: _Page) -> list[_Line]:
    """Return the lines at the two highest and the two lowest positions, if within a fifth of the page's edge."""
    positions = sorted({round(line.relative_y, 2) for line in page})
    edge_positions = {*positions[:2], *positions[-2:]}
    return [line for line in page if round(line.relative_y, 2) in edge_positions and not 0.2 < line.relative_y < 0.8]


def _remove_headers_and_footers(pages: list[_Page], body_font_size: float) -> list[_Page]:
    """Remove the edge lines that recur on other pages, have no letters, lie in the margin or name a journal."""
    edge_lines_by_page = list(map(_find_edge_lines, pages))
    page_counts: Counter[tuple[str, float]] = Counter()
    for edge_lines in edge_lines_by_page:
        page_counts.update({(_extract_letters(line.text), line.font_size) for line in edge_lines})

    def is_header_or_footer(line: _Line, page_index: int) -> bool:
        letters = _extract_letters(line.text)
        if not letters or page_counts[letters, line.font_size] > 1:
            return True
        is_in_margin = not 0.06 < line.relative_y < 0.94 and (len(line.text) < 40 or page_index == 0)
        return line.font_size <= body_font_size and (is_in_margin or bool(_JOURNAL_HEADER_PATTERN.search(line.text)))

    return [
        [line for line in page if not (line in edge_lines and is_header_or_footer(line, page_index))]
        for page_index, (page, edge_lines) in enumerate(zip(pages, edge_lines_by_page, strict=True))
    ]


def _find_title_lines(page: _Page, body_font_size: float, metadata_title: str) -> list[_Line]:
    """Return the lines that match `metadata_title`, or else those in the largest font that do not name the journal."""

    def has_large_font(line: _Line) -> bool:
        return line.font_size > _LARGE_FONT_RATIO * body_font_size

    upper_lines = (line for line in page if 0.4 < line.relative_y < (1 if has_large_font(line) else 0.92))
    font_groups = [list(group) for _, group in groupby(upper_lines, lambda line: line.font_size)]
    candidates = []
    for group, next_group in pairwise([*font_groups, []]):
        lines = [
            line
            for line in group
            if not _JOURNAL_HEADER_PATTERN.search(line.text) and _extract_letters(line.text) != "abstract"
        ]
        letters = _extract_letters("".join(line.text for line in lines))
        if len(letters) > 10 and letters == _extract_letters(metadata_title):
            return lines
        has_title_length = 6 < len(letters) < 300 and len(lines) < 6
        is_journal_name = next_group and "journal homepage" in next_group[0].text
        if has_title_length and lines[0].font_size >= body_font_size and not is_journal_name:
            candidates.append(lines)
    if any(has_large_font(lines[0]) for lines in candidates):
        return max(candidates, key=lambda lines: (" " in lines[0].text, lines[0].font_size))
    # A title in the body's font size is only bold, and is the first line near the top that is not a sentence.
    return next(([line] for line, *_ in candidates if line.relative_y > 0.7 and not line.text.endswith(".")), [])


def _convert_to_blocks(page: _Page, footnote_font_size: float = 0) -> Iterator[TextBlock]:
    """Yield one block per line. A low line whose font is smaller than `footnote_font_size` is a footnote."""
    median_width = median([line.width for line in page] or [0])
    median_spacing = median([abs(upper.relative_y - lower.relative_y) for upper, lower in pairwise(page)] or [0])
    for previous, line in pairwise([*page[:1], *page]):
        has_font_change = abs(line.font_size - previous.font_size) > _FONT_SIZE_TOLERANCE
        follows_gap = previous.relative_y - line.relative_y > 1.4 * median_spacing
        follows_short_line = previous.width < 0.8 * median_width and not line.text[0].islower()
        is_footnote = line.font_size < footnote_font_size and line.relative_y < 0.4
        yield TextBlock(line.text, has_font_change or follows_gap or follows_short_line, is_footnote)


def read_pdf(path: Path, _: ReadOptions) -> Iterator[Record]:
    pages, metadata_title = _read_pages(path)
    letter_count_by_font_size: Counter[float] = Counter()
    for line in chain.from_iterable(pages):
        letter_count_by_font_size[line.font_size] += len(_extract_letters(line.text))
    min_letter_count = _MIN_LETTERS_PER_PAGE * len(pages) if len(pages) > 1 else 1
    if letter_count_by_font_size.total() < min_letter_count:
        raise InputError(f"{path} has no text, so it is probably a scan. Run it through OCR first.")
    body_font_size = letter_count_by_font_size.most_common(1)[0][0]

    nonempty_pages = list(filter(None, pages))
    title_lines = _find_title_lines(nonempty_pages[0], body_font_size, metadata_title)
    first_page, *other_pages = _remove_headers_and_footers(nonempty_pages, body_font_size)
    if title_lines:
        first_page = [line for line in first_page if line.relative_y < title_lines[-1].relative_y - 0.002]
    blocks = list(_convert_to_blocks(first_page, body_font_size - _FONT_SIZE_TOLERANCE))
    blocks += chain.from_iterable(map(_convert_to_blocks, other_pages))

    title = " ".join(line.text for line in title_lines)
    title = re.sub(r"(?<=[a-z]-) (?=\w)", "", title)  # Rejoins a word that is hyphenated across lines.
    yield build_paper_record(path, _FOOTNOTE_MARKS_PATTERN.sub("", title), blocks)
