"""The names of authors and editors, as CSL-JSON represents them, and the notations in which exports write them."""

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

_LIST_SEPARATOR_PATTERN = re.compile(r"[;|]|(?<=\.), (?=\w[\w' -]{0,80} \w\.)")  # The last is Scopus's "Li W., Dou Z."
_AUTHOR_ID_PATTERN = re.compile(r" \(\d+\)$")
_INITIALS_PATTERN = re.compile(r"[^\W\d](?:[.-]{0,2}[^\W\d]){0,2}\.?")
_SUFFIX_PATTERN = re.compile(r"(?:Jr|Sr)\.?|II|III|IV")
_ORGANIZATION_PATTERN = re.compile(
    r"(?i)\b(?:and|for|of|on|the|agency|association|collaboration|commission|committee|consortium|council|group"
    r"|institute|investigators|network|organi[sz]ation|society|team|university)\b(?![.-])"
)
_MAX_PERSONAL_NAME_WORDS = 4
_BIBTEX_TOKEN_PATTERN = re.compile(r"[{}]|(?<=\s)and(?=\s)", re.IGNORECASE)


class Name(NamedTuple):
    """A person's name, or in `literal` that of an organization."""

    family: str = ""
    given: str = ""
    suffix: str = ""
    literal: str = ""


def parse_name(text: str) -> Name:
    """Parse "Lee, Ann", "Lee, Ann, Jr.", "Lee A.B." or "Ann van Lee". Anything else is a literal."""
    text = _AUTHOR_ID_PATTERN.sub("", " ".join(text.split()))
    family, *other_parts = (part.strip() for part in text.split(","))
    if other_parts:
        suffixes = list(filter(_SUFFIX_PATTERN.fullmatch, other_parts))
        given = ", ".join(part for part in other_parts if part and part not in suffixes)
        return Name(family, given, " ".join(suffixes)) if given else Name(literal=text.rstrip(", "))
    words = text.split()
    if len(words) > 1 and words[-1].isupper() and _INITIALS_PATTERN.fullmatch(words[-1]) and not text.isupper():
        return Name(" ".join(words[:-1]), words[-1])
    capitalized_count = sum(not word.islower() for word in words)
    if not 1 < capitalized_count <= _MAX_PERSONAL_NAME_WORDS or _ORGANIZATION_PATTERN.search(text):
        return Name(literal=text)
    suffix = words.pop() if len(words) > 2 and _SUFFIX_PATTERN.fullmatch(words[-1]) else ""
    family_start = next((index for index, word in enumerate(words) if index and word.islower()), len(words) - 1)
    return Name(" ".join(words[family_start:]), " ".join(words[:family_start]), suffix)


def convert_to_names(value: Any) -> list[Name]:
    """Convert a delimited text, or a list of texts, `Name`s or CSL-JSON objects. Other values give no names."""
    items = _LIST_SEPARATOR_PATTERN.split(value) if isinstance(value, str) else value
    names = map(_convert_to_name, items if isinstance(items, list) else ())
    return list(filter(any, names))


def _convert_to_name(item: Any) -> Name:
    if isinstance(item, Name):
        return item
    if not isinstance(item, Mapping):
        return parse_name(item) if isinstance(item, str) else Name()
    parts = {key: part for key, part in item.items() if isinstance(part, str)}
    if "family" not in parts:
        return Name(literal=parts["literal"]) if "literal" in parts else parse_name(parts.get("name", ""))
    family = " ".join(filter(None, map(parts.get, ("dropping-particle", "non-dropping-particle", "family"))))
    return Name(family, parts.get("given", ""), parts.get("suffix", ""))


def parse_bibtex_names(value: str, decode_tex: Callable[[str], str]) -> list[Name]:
    """Parse a list that "and" separates. A name that is entirely in braces is a literal."""
    boundaries = [0, *_find_bibtex_separators(value), len(value)]
    names = []
    for start, end in list(pairwise(boundaries))[::2]:
        source = value[start:end].strip()
        is_literal = source.startswith("{") and source.find("}") == len(source) - 1
        names.append(Name(literal=decode_tex(source)) if is_literal else parse_name(decode_tex(source)))
    return list(filter(any, names))


def _find_bibtex_separators(value: str) -> Iterator[int]:
    """Yield the start and the end of each "and" outside braces."""
    depth = 0
    for match in _BIBTEX_TOKEN_PATTERN.finditer(value):
        depth += (match[0] == "{") - (match[0] == "}")
        if depth == 0 and match[0] != "}":
            yield from match.span()
