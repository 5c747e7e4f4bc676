"""Writes RIS: a record's present phrases become keywords, and are also listed in a note under `found_keyphrases`."""

from collections.abc import Iterable, Iterator, Sequence

from corrkg_jax.io.citations import Citation, build_citation
from corrkg_jax.io.keyword_lists import remove_mesh_markup
from corrkg_jax.io.names import Name
from corrkg_jax.io.readers.tagged import RIS
from corrkg_jax.io.records import PRESENT_PHRASES_COLUMN, InputEntry, TaggedSource, TagOccurrence
from corrkg_jax.io.writers.editing import Edit, EditedRecord, OutputPart, select_new_keywords
from corrkg_jax.text.words import collapse_whitespace

PHRASE_NOTE_PREFIX = f"{PRESENT_PHRASES_COLUMN}:"

_RIS_TYPE_BY_CSL_TYPE = {
    "article-journal": "JOUR",
    "book": "BOOK",
    "chapter": "CHAP",
    "paper-conference": "CONF",
    "report": "RPRT",
    "thesis": "THES",
}


def _format_lines(tag: str, values: Iterable[str]) -> str:
    return "".join(f"{tag}  - {collapse_whitespace(value)}\n" for value in values if value.strip())


def _format_name(name: Name) -> str:
    return name.literal or ", ".join(filter(None, [name.family, name.given, name.suffix]))


def _format_phrase_note(phrases: Sequence[str]) -> str:
    return _format_lines("N1", [f"{PHRASE_NOTE_PREFIX} {'; '.join(phrases)}"])


def _format_record(citation: Citation, phrases: Sequence[str]) -> str:
    date = citation.issued
    values_by_tag = {
        "TY": [_RIS_TYPE_BY_CSL_TYPE.get(citation.type, "GEN")],
        "ID": [citation.id],
        "TI": [citation.title],
        "AB": [citation.abstract],
        "AU": list(map(_format_name, citation.author)),
        "A2": list(map(_format_name, citation.editor)),
        "PY": [f"{date.year:04}"] if date else [],
        "DA": [f"{date.year:04}/{date.month:02}/{f'{date.day:02}' if date.day else ''}/"]
        if date and date.month
        else [],
        "T2": [citation.container_title],
        "VL": [citation.volume],
        "IS": [citation.issue],
        "SP": list(citation.page[:1]),
        "EP": list(citation.page[1:]),
        "DO": [citation.doi],
        "UR": [citation.url],
        "SN": citation.issn,
        "PB": [citation.publisher],
        "AD": citation.affiliation,
        "KW": citation.keyword + select_new_keywords(phrases, citation.keyword),
        "N1": [f"{name}: {value}" for name, value in citation.notes],
    }
    field_lines = "".join(_format_lines(tag, values) for tag, values in values_by_tag.items())
    return f"{field_lines}{_format_phrase_note(phrases)}ER  - \n\n"


def find_phrase_note(source: TaggedSource) -> TagOccurrence | None:
    """Return the note in which an earlier run listed its phrases."""
    notes = source.occurrences_by_tag.get("N1", ())
    return next((note for note in notes if note.lines[0].startswith(PHRASE_NOTE_PREFIX)), None)


def _list_edits(source: TaggedSource, existing_keywords: Sequence[str], phrases: Sequence[str]) -> list[Edit]:
    record_end = source.occurrences_by_tag["ER"][0].start
    # Some RIS parsers read only contiguous KW lines, so the new ones follow the last existing one.
    keyword_ends = (line.end for line in source.occurrences_by_tag.get("KW", ()) if line.end <= record_end)
    known_phrases = [phrase for phrase in phrases if remove_mesh_markup(phrase) in existing_keywords]
    keyword_lines = _format_lines("KW", select_new_keywords(phrases, [*existing_keywords, *known_phrases]))
    note = find_phrase_note(source)
    note_start, note_end = (note.start, note.end) if note else (record_end, record_end)
    return [
        Edit(max(keyword_ends, default=min(note_start, record_end)), keyword_lines),
        Edit(note_start, _format_phrase_note(phrases), note_end - note_start),
    ]


def build_ris_parts(annotated_entries: Iterable[tuple[InputEntry, Sequence[str]]]) -> Iterator[OutputPart]:
    """Yield the output for each pair of an input entry and the phrases to add to it."""
    for entry, phrases in annotated_entries:
        if entry.record and isinstance(source := entry.record.source, TaggedSource) and entry.format_name == RIS.name:
            yield EditedRecord(source.file, _list_edits(source, entry.record.fields["keywords"], phrases))
        else:
            yield _format_record(build_citation(entry), phrases)
