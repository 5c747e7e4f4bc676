"""Reads exports whose lines start with a tag: RIS, Web of Science's plain text, MEDLINE and EndNote's tagged format.

Records often lack an abstract or keywords, so missing ones are read as empty.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from corrkg_jax.errors import InputError
from corrkg_jax.io.keyword_lists import remove_mesh_markup, split_phrases
from corrkg_jax.io.records import MetadataItems, ReadOptions, Record, SourceFile, TaggedSource, TagOccurrence
from corrkg_jax.io.streams import MAX_RECORD_CHARACTERS, read_lines

_OccurrencesByTag = dict[str, list[TagOccurrence]]

_DOCUMENT_FIELDS = ("id", "title", "abstract", "keywords")
_LIST_FIELDS = ("authors", "editors", "keywords", "issn", "affiliations")
_LIST_TAGS = ("KW", "%K", "AU", "AF", "CR", "BE")
_RIS_TEXT_TAGS = ("AB", "N2", "TI", "T1")
_RIS_TAGS = frozenset(
    """A1 A2 A3 A4 AB AD AN AU AV BT C1 C2 C3 C4 C5 C6 C7 C8 CA CN CY DA DB DO DP ED EP ER ET ID IS J1 J2 JA JF JO KW
    L1 L2 L3 L4 LA LB M1 M2 M3 N1 N2 NV OP PB PY RI RN RP SE SN SP ST T1 T2 T3 TA TI TT TY UR VL Y1 Y2""".split()  # noqa: SIM905
)


def _join_continuation_lines(tag: str, occurrences: list[TagOccurrence]) -> list[str]:
    """Return the values of `tag`. A continuation line is a new value for a list tag, and otherwise wrapped text."""
    if tag in _LIST_TAGS:
        return [line for occurrence in occurrences for line in occurrence.lines if line]
    return [text for occurrence in occurrences if (text := " ".join(filter(None, occurrence.lines)))]


@dataclass(frozen=True)
class TaggedDialect:
    """The syntax of one tagged format.

    Attributes:
        name: The format's name in messages.
        line_pattern: Matches a line's `tag` and `value`. Any other line continues the previous value.
        start_tag: The first tag of a record.
        joined_start_pattern: Matches a record's first line at the end of another line, where `cat` puts it after a
            file that has no final line feed.
        end_tag: The last tag of a record, or None if the next `start_tag` ends it.
        tags_by_field: The space-separated tags of each standard field, in order of preference.
        file_tags: The tags that describe the file instead of a record.
    """

    name: str
    line_pattern: re.Pattern[str]
    start_tag: str
    joined_start_pattern: re.Pattern[str]
    end_tag: str | None
    tags_by_field: Mapping[str, str]
    file_tags: tuple[str, ...] = ()

    def read_records(self, path: Path, options: ReadOptions) -> Iterator[Record]:
        file = SourceFile(path, options.encoding)
        for location, occurrences_by_tag in self._split_records(path, options.encoding):
            values_by_tag = {
                tag: _join_continuation_lines(tag, occurrences) for tag, occurrences in occurrences_by_tag.items()
            }
            # The tag ID would collide with the standard field "id".
            fields: dict[str, Any] = {tag: " ".join(values) for tag, values in values_by_tag.items() if tag != "ID"}
            ids, titles, abstracts, keyword_lines = (
                values_by_tag.get(self._find_tag(values_by_tag, name), []) for name in _DOCUMENT_FIELDS
            )
            fields |= {
                "id": "".join(ids[:1]),
                "title": "".join(titles[:1]),
                "abstract": " ".join(abstracts),
                "keywords": [remove_mesh_markup(keyword) for keyword in split_phrases(";".join(keyword_lines))],
            }
            source = TaggedSource(file, occurrences_by_tag)
            yield Record(fields, location, source, partial(self._list_metadata, values_by_tag))

    def _find_tag(self, values_by_tag: dict[str, list[str]], field_name: str) -> str:
        """Return the preferred tag for `field_name` that has a value, or ""."""
        return next(filter(values_by_tag.get, self.tags_by_field[field_name].split()), "")

    def _list_metadata(self, values_by_tag: dict[str, list[str]]) -> MetadataItems:
        """Yield the values under the names in `tags_by_field`, and those that remain under their tags."""
        remaining_values = dict(values_by_tag)
        for name in self.tags_by_field:
            tag = self._find_tag(remaining_values, name)
            if not tag or name == "id":  # The id may be another field's value, such as the DOI.
                continue
            values = remaining_values.pop(tag)
            if name not in _DOCUMENT_FIELDS:
                yield name, values if name in _LIST_FIELDS else values[0]
            if name not in (*_LIST_FIELDS, "abstract"):
                remaining_values[tag] = [value for value in values if value != values[0]]
        yield from ((f"{self.name} {tag}", values) for tag, values in remaining_values.items())

    @cached_property
    def _text_tags(self) -> frozenset[str]:
        return frozenset(f"{self.tags_by_field['title']} {self.tags_by_field['abstract']}".split())

    def _iterate_lines(self, path: Path, encoding: str | None) -> Iterator[tuple[int, str]]:
        """Yield each line with its number. A line that joins two files is yielded as two."""
        for line_number, line in enumerate(read_lines(path, encoding), 1):
            if line.find(self.start_tag, 1) > 0 and (match := self.joined_start_pattern.search(line)):
                yield line_number, line[: match.start()]
                line = line[match.start() :]
            yield line_number, line

    def _split_records(self, path: Path, encoding: str | None) -> Iterator[tuple[str, _OccurrencesByTag]]:
        """Yield each record's location and tags. Untagged text between records, such as a banner, is skipped."""
        occurrences_by_tag: _OccurrencesByTag = {}
        occurrence = TagOccurrence(0, 0, [])
        location = current_tag = ""
        record_start = line_end = 0
        is_in_record = follows_empty_line = False
        first_title_tag = self.tags_by_field["title"].split()[0]
        for line_number, line in self._iterate_lines(path, encoding):
            line_start, line_end = line_end, line_end + len(line)
            tag, value = self._parse_line(line, current_tag if is_in_record else "")
            if tag == self.start_tag:
                if is_in_record and self.end_tag:
                    break
                if occurrences_by_tag:
                    yield location, occurrences_by_tag
                occurrences_by_tag, location, record_start = {}, f"{path}, line {line_number}", line_start
                is_in_record, follows_empty_line = True, False
            if tag in self.file_tags or not (is_in_record or tag):
                continue
            if is_in_record:
                lacks_start_tag = follows_empty_line and tag == first_title_tag and tag in occurrences_by_tag
            else:  # Ovid appends tags after a record's end tag.
                lacks_start_tag = not occurrences_by_tag or tag == self.end_tag or tag in self._text_tags
            if lacks_start_tag:
                raise InputError(
                    f"{path}, line {line_number} is outside any record. Each must begin with {self.start_tag}."
                )
            if line_end - record_start > MAX_RECORD_CHARACTERS:
                raise InputError(
                    f"{location}: this record has more than {MAX_RECORD_CHARACTERS:,} characters, the limit."
                )
            if tag:
                current_tag, occurrence = tag, TagOccurrence(line_start, line_end, [value])
                occurrences_by_tag.setdefault(tag, []).append(occurrence)
                is_in_record = is_in_record and tag != self.end_tag
            elif value:
                occurrence.lines.append(value)
                occurrence.end = line_end
            else:
                follows_empty_line = True
        if is_in_record and self.end_tag:
            raise InputError(f"{location}: this record has no {self.end_tag} line to end it.")
        if occurrences_by_tag:
            yield location, occurrences_by_tag

    def _parse_line(self, line: str, current_tag: str) -> tuple[str, str]:
        """Return the line's tag and value. The tag is empty for a continuation line.

        Wrapped text can resemble a tagged line, as in "UV - based" or "ER - a cell organelle".
        """
        if not (match := self.line_pattern.match(line.rstrip())):
            return "", line.strip()
        tag = match["tag"].upper()
        value = (match["value"] or "").strip()
        has_single_space = self.name == "RIS" and match["gap"] == " "  # The RIS specification requires two.
        is_false_end_tag = tag == self.end_tag and value and (has_single_space or current_tag)
        is_false_ris_tag = has_single_space and (
            tag not in _RIS_TAGS or (current_tag in _RIS_TEXT_TAGS and value[:1].islower())
        )
        return ("", line.strip()) if is_false_end_tag or is_false_ris_tag else (tag, value)


RIS = TaggedDialect(
    name="RIS",
    line_pattern=re.compile(r"\ufeff?\s*(?P<tag>[A-Za-z][A-Za-z0-9])(?P<gap>\s{1,3})[-\u2013](?:\s(?P<value>.*)|$)"),
    start_tag="TY",
    joined_start_pattern=re.compile(r"(?:(?<=ER  -)|(?<=ER  - ))\ufeff?TY  - "),
    end_tag="ER",
    tags_by_field={"id": "ID DO AN", "title": "TI T1 CT BT", "abstract": "AB N2", "keywords": "KW", "authors": "AU A1"}
    | {"type": "TY", "year": "PY Y1", "journal": "T2 JF JO JA BT", "volume": "VL", "issue": "IS", "start page": "SP"}
    | {"end page": "EP", "doi": "DO", "url": "UR", "issn": "SN", "publisher": "PB"}
    | {"editors": "ED A2", "date": "DA", "affiliations": "AD"},
)
WEB_OF_SCIENCE = TaggedDialect(
    name="Web of Science",
    line_pattern=re.compile(r"\ufeff?(?P<tag>[A-Z][A-Z0-9])(?:\s(?P<value>.*)|$)"),
    start_tag="PT",
    joined_start_pattern=re.compile(r"(?<=^E[RF])\ufeff?PT [A-Z]$"),
    end_tag="ER",
    tags_by_field={"id": "UT DI", "title": "TI", "abstract": "AB", "keywords": "DE", "authors": "AF AU", "type": "DT"}
    | {"year": "PY", "journal": "SO", "volume": "VL", "issue": "IS", "start page": "BP", "end page": "EP"}
    | {"doi": "DI", "issn": "SN", "publisher": "PU", "editors": "BE"},
    file_tags=("FN", "VR", "EF"),
)
MEDLINE = TaggedDialect(
    name="MEDLINE",
    line_pattern=re.compile(r"\ufeff?(?=.{4}[-\u2013])(?P<tag>[A-Z]{2,4})\s*[-\u2013](?:\s(?P<value>.*)|$)"),
    start_tag="PMID",
    joined_start_pattern=re.compile(r"(?<=[^\ufeff])\ufeff?PMID- \d+$"),
    end_tag=None,
    tags_by_field={"id": "PMID", "title": "TI BTI", "abstract": "AB OAB", "keywords": "OT MH", "authors": "FAU AU"}
    | {"year": "DP", "journal": "JT", "volume": "VI", "issue": "IP", "pages": "PG", "issn": "IS"}
    | {"editors": "FED ED", "affiliations": "AD", "publisher": "PB"},
)
ENDNOTE = TaggedDialect(
    name="EndNote",
    line_pattern=re.compile(r"\ufeff?(?P<tag>%\S)(?:\s(?P<value>.*)|$)"),
    start_tag="%0",
    joined_start_pattern=re.compile(r"(?<=[^\ufeff])\ufeff?%0 [A-Z][A-Za-z ]{2,40}$"),
    end_tag=None,
    tags_by_field={"id": "%F %M %R", "title": "%T", "abstract": "%X", "keywords": "%K", "authors": "%A", "type": "%0"}
    | {"year": "%D", "journal": "%J %B", "volume": "%V", "issue": "%N", "pages": "%P", "doi": "%R", "url": "%U"}
    | {"issn": "%@", "publisher": "%I", "editors": "%E"},
)
