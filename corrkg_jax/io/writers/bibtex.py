"""Writes BibTeX: a record's present phrases are added to `keywords`, and are also listed in `found_keyphrases`."""

import re
from collections.abc import Iterable, Iterator, Sequence

from corrkg_jax.io.bibtex_syntax import BibtexField
from corrkg_jax.io.citations import Citation, build_citation
from corrkg_jax.io.names import Name
from corrkg_jax.io.readers.bibtex import SOURCE_ID_FIELD, URL_FIELDS, decode_tex, parse_keywords
from corrkg_jax.io.records import PRESENT_PHRASES_COLUMN, BibtexSource, InputEntry
from corrkg_jax.io.writers.editing import Edit, EditedRecord, OutputPart, select_new_keywords
from corrkg_jax.text.words import collapse_whitespace

_TEX_ESCAPES = str.maketrans(
    {
        "\\": r"\textbackslash{}",
        "{": r"\textbraceleft{}",
        "}": r"\textbraceright{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        **{character: f"\\{character}" for character in "%&#$_"},
    }
)
_BIBTEX_TYPE_BY_CSL_TYPE = {
    "article-journal": "article",
    "book": "book",
    "chapter": "incollection",
    "paper-conference": "inproceedings",
    "report": "techreport",
    "thesis": "phdthesis",
}
_TYPES_WITH_BOOK_TITLE = ("chapter", "paper-conference")
_INVALID_KEY_PATTERN = re.compile(r"[^A-Za-z0-9:./_-]+")
_NAME_SEPARATOR_PATTERN = re.compile(r"(?i),|\band\b")


def _escape_tex(text: str) -> str:
    return collapse_whitespace(text).translate(_TEX_ESCAPES)


def _join_keywords(keywords: Iterable[str], separator: str) -> str:
    """Escape and join `keywords`. Braces protect a comma, and a quote that would end a quoted value."""
    return separator.join(
        f"{{{_escape_tex(keyword)}}}" if "," in keyword or '"' in keyword else _escape_tex(keyword)
        for keyword in keywords
    )


def _format_names(names: Iterable[Name]) -> str:
    def format_name(name: Name) -> str:
        if name.literal:
            return f"{{{_escape_tex(name.literal)}}}"
        parts = map(_escape_tex, filter(None, [name.family, name.suffix, name.given]))
        return ", ".join(f"{{{part}}}" if _NAME_SEPARATOR_PATTERN.search(part) else part for part in parts)

    return " and ".join(map(format_name, names))


def _allocate_citation_key(document_id: str, used_keys: set[str]) -> str:
    """Return a valid citation key that is not in `used_keys`, and add it to them. BibTeX ignores a key's case."""
    key = _INVALID_KEY_PATTERN.sub("-", document_id)
    while key.lower() in used_keys:
        key += f"-{len(used_keys)}"
    used_keys.add(key.lower())
    return key


def _format_field(name: str, tex: str) -> str:
    return f",\n  {name} = {{{tex}}}"


def _format_entry(citation: Citation, phrases: Sequence[str], key: str) -> str:
    year, month, day = citation.issued or (None, None, None)
    texts = {
        SOURCE_ID_FIELD: "" if key == citation.id else citation.id,
        "title": citation.title,
        "abstract": citation.abstract,
        "year": str(year or ""),
        "month": str(month or ""),
        "date": f"{year:04}-{month:02}-{day:02}" if day else "",
        "booktitle" if citation.type in _TYPES_WITH_BOOK_TITLE else "journal": citation.container_title,
        "volume": citation.volume,
        "number": citation.issue,
        "pages": "--".join(citation.page),
        "doi": citation.doi,
        "url": citation.url,
        "issn": "; ".join(citation.issn),
        "publisher": citation.publisher,
        "affiliation": "; ".join(citation.affiliation),
        "note": "; ".join(f"{name}: {value}" for name, value in citation.notes),
    }
    tex_by_name = {
        "author": _format_names(citation.author),
        "editor": _format_names(citation.editor),
        **{name: re.sub("[{}]", "", text) if name in URL_FIELDS else _escape_tex(text) for name, text in texts.items()},
        "keywords": _join_keywords(citation.keyword + select_new_keywords(phrases, citation.keyword), ", "),
    }
    fields = "".join(_format_field(name, tex) for name, tex in tex_by_name.items() if tex)
    phrase_field = _format_field(PRESENT_PHRASES_COLUMN, _join_keywords(phrases, "; "))
    return f"@{_BIBTEX_TYPE_BY_CSL_TYPE.get(citation.type, 'misc')}{{{key}{fields}{phrase_field}\n}}\n\n"


def _extend_keyword_field(field: BibtexField, keywords: Sequence[str]) -> Edit:
    """Append `keywords` with the separator that `field` already uses."""
    text = decode_tex(field.value)
    separator = next((character for character in ";|" if character in text), ",")
    prefix = "" if not text else " " if text.endswith(separator) else f"{separator} "
    tex = prefix + _join_keywords(keywords, f"{separator} ")
    if field.closer:
        return Edit(field.end - 1, tex)
    return Edit(field.end, f"{' # ' if field.start < field.end else ''}{{{tex}}}")  # A macro can only be concatenated.


def _list_edits(source: BibtexSource, phrases: Sequence[str]) -> Iterator[Edit]:
    keyword_fields = [field for field in source.fields if field.name == "keywords"]
    existing_keywords = [keyword for field in keyword_fields for keyword in parse_keywords(field.value)]
    if new_keywords := select_new_keywords(phrases, existing_keywords):
        if keyword_fields:
            yield _extend_keyword_field(keyword_fields[-1], new_keywords)
        else:
            yield Edit(source.content_end, _format_field("keywords", _join_keywords(new_keywords, ", ")))
    phrase_list = _join_keywords(phrases, "; ")
    if field := next((field for field in source.fields if field.name == PRESENT_PHRASES_COLUMN), None):
        yield Edit(field.start, f"{{{phrase_list}}}", field.end - field.start)
    else:
        yield Edit(source.content_end, _format_field(PRESENT_PHRASES_COLUMN, phrase_list))


def build_bibtex_parts(annotated_entries: Iterable[tuple[InputEntry, Sequence[str]]]) -> Iterator[OutputPart]:
    """Yield the output for each pair of an input entry and the phrases to add to it."""
    used_keys: set[str] = set()
    for entry, phrases in annotated_entries:
        if entry.record and isinstance(source := entry.record.source, BibtexSource):
            used_keys.add(source.key.lower())
            yield EditedRecord(source.file, list(_list_edits(source, phrases)))
        else:
            citation = build_citation(entry)
            yield _format_entry(citation, phrases, _allocate_citation_key(citation.id, used_keys))
