"""Reads the title and body of a Word file. Headers, footers, footnotes and comments are not part of the body."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from corrkg_jax.errors import InputError
from corrkg_jax.io.readers.papers import TextBlock, build_paper_record, check_paper_size
from corrkg_jax.io.records import ReadOptions, Record
from corrkg_jax.io.safe_xml import check_office_archive
from corrkg_jax.io.streams import open_binary
from corrkg_jax.text.words import collapse_whitespace

_MAX_TITLE_WORDS = 30
_TITLE_SEARCH_PARAGRAPHS = 8
_TITLE_STYLE_PATTERN = re.compile(r"(?i)(?<!sub)title")
_EXCLUDED_STYLE_PATTERN = re.compile(r"(?i)toc|bibliography|reference|author|affiliation|address")
_FOOTNOTE_MARK_PATTERN = re.compile(r"<sup>[^<]*</sup>$")


class _Paragraph(NamedTuple):
    style_name: str
    text: str


def _extract_text(paragraph_element: Any) -> str:
    """Return a paragraph's text with tracked changes accepted, and with superscripts in <sup> tags."""
    run_texts = []
    for run in paragraph_element.xpath(
        ".//w:r[not(ancestor::w:del or ancestor::w:moveFrom or ancestor::w:txbxContent)]"
    ):
        is_superscript = run.xpath("./w:rPr/w:vertAlign[@w:val='superscript']")
        run_texts.append(f"<sup>{run.text}</sup>" if is_superscript and run.text.strip() else run.text)
    return collapse_whitespace("".join(run_texts).replace("</sup><sup>", ""))


def _read_paragraphs(path: Path) -> tuple[list[_Paragraph], str]:
    """Return the non-empty paragraphs, including those in tables, and the title in the file's metadata."""
    import docx

    try:
        with open_binary(path) as file:
            check_paper_size(path, file.seek(0, 2))
            check_office_archive(path)
            document = docx.Document(file)
        style_name_by_id = {style.style_id: style.name or "" for style in document.styles}
        paragraphs = [
            _Paragraph(style_name_by_id.get(element.style, ""), text)
            for element in document.element.body.xpath(".//w:p[not(ancestor::w:txbxContent)]")
            if (text := _extract_text(element))
        ]
        return paragraphs, document.core_properties.title
    except InputError:
        raise
    except Exception as error:  # zipfile, the XML parser and python-docx raise unrelated exception types.
        raise InputError(f"{path} is damaged, or is not a Word file: {error}.") from error


def _find_title_index(paragraphs: list[_Paragraph], metadata_title: str) -> int | None:
    """Return the index of a paragraph that has a title style or equals `metadata_title`, else of a short first one."""
    for index, (style_name, text) in enumerate(paragraphs[:_TITLE_SEARCH_PARAGRAPHS]):
        if _TITLE_STYLE_PATTERN.search(style_name) or text == metadata_title:
            return index
    first_text = paragraphs[0].text
    is_heading = len(first_text.split()) <= _MAX_TITLE_WORDS and not first_text.endswith(".")
    return 0 if is_heading and len(paragraphs) > 1 else None


def read_word_document(path: Path, _: ReadOptions) -> Iterator[Record]:
    paragraphs, metadata_title = _read_paragraphs(path)
    if not paragraphs:
        raise InputError(f"{path} has no text. If it contains a scan, run that through OCR first.")
    title = ""
    if (title_index := _find_title_index(paragraphs, metadata_title)) is not None:
        title = _FOOTNOTE_MARK_PATTERN.sub("", paragraphs[title_index].text)
        paragraphs = paragraphs[title_index + 1 :]
    blocks = [TextBlock(text) for style_name, text in paragraphs if not _EXCLUDED_STYLE_PATTERN.search(style_name)]
    yield build_paper_record(path, title, blocks)
