"""Parses the keyword lists of exports and benchmark files."""

import re

_SPECIAL_TOKEN_PATTERN = re.compile(r"<(?:peos|p_start|a_start)>")
# A comma inside parentheses or between digits does not separate keywords.
_SEPARATOR_COMMA_PATTERN = re.compile(r",(?![^()]{0,80}\))(?!(?<=\d,)\d)")
# PubMed appends these qualifiers to a MeSH heading after a slash.
_MESH_QUALIFIERS = frozenset(
    """abnormalities|administration & dosage|adverse effects|agonists|analogs & derivatives|analysis
|anatomy & histology|antagonists & inhibitors|biosynthesis|blood|blood supply|cerebrospinal fluid|chemical synthesis
|chemically induced|chemistry|classification|complications|congenital|cytology|deficiency|diagnosis|diagnostic imaging
|diet therapy|drug effects|drug therapy|economics|education|embryology|enzymology|epidemiology|ethics|ethnology|etiology
|genetics|growth & development|history|immunology|injuries|innervation|instrumentation|isolation & purification
|legislation & jurisprudence|metabolism|methods|microbiology|mortality|nursing|organization & administration
|parasitology|pathogenicity|pathology|pharmacokinetics|pharmacology|physiology|physiopathology|poisoning
|prevention & control|psychology|radiation effects|radiotherapy|rehabilitation|secondary|standards
|statistics & numerical data|supply & distribution|surgery|therapeutic use|therapy|toxicity|transmission|transplantation
|trends|ultrastructure|urine|veterinary|virology""".replace("\n", "").split("|")
)
_MAJOR_TOPIC_MARK_PATTERN = re.compile(r"^\*(?=\w)")


def split_phrases(line: str) -> tuple[str, ...]:
    """Split `line` at semicolons, and remove special tokens, repeated whitespace and empty phrases."""
    segments = (_SPECIAL_TOKEN_PATTERN.sub("", line) if "<" in line else line).split(";")
    return tuple(filter(None, map(" ".join, map(str.split, segments))))


def split_keyword_list(text: str) -> tuple[str, ...]:
    """Split `text` at the first of these separators that it contains: semicolon, `|`, line feed, comma."""
    if ";" not in text:
        separator = next((character for character in "|\n" if character in text.strip()), None)
        text = text.replace(separator, ";") if separator else _SEPARATOR_COMMA_PATTERN.sub(";", text)
    return split_phrases(text)


def remove_mesh_markup(keyword: str) -> str:
    """Remove MeSH's major-topic asterisk and qualifiers: "*Colitis/therapy" becomes "Colitis".

    Nearly every heading has a capital letter, so an author's "diagnosis/therapy" is left as it is.
    """
    if "*" not in keyword and ("/" not in keyword or keyword.islower()):
        return keyword
    parts = _MAJOR_TOPIC_MARK_PATTERN.sub("", keyword).split("/")
    while len(parts) > 1 and parts[-1].removeprefix("*").replace(" and ", " & ") in _MESH_QUALIFIERS:
        parts.pop()
    return "/".join(parts)
