"""Splits BibTeX into entries and fields, with the offsets at which a writer can insert text.

All input is accounted for: text between entries is a comment, unless it looks like part of an entry, which is an error.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple, NoReturn

_TOP_LEVEL_PATTERN = re.compile(
    r"(?P<commented_entry>%[% \t]*+@)?(?(commented_entry)|%)[^\n]*+"  # a comment
    r"|(?<!\w)@\s*+(?P<type>[a-z]\w*+)\s*+(?P<opener>[{(])"
    r"|(?P<stray>^[ \t]*+@(?!comment)\w++[ \t]++[^\s,]++,|\b(?:title|abstract|keywords)[ \t]*+=[ \t]*+[{\"])",
    re.IGNORECASE | re.MULTILINE,
)
_CLOSER_BY_OPENER = {"{": "}", "(": ")"}
# Exports have keys with spaces and accents. A field instead of a key ends the match at its equals sign.
_KEY_PATTERN_BY_CLOSER = {
    closer: re.compile(rf"\s*+((?:[^,{{}}=\n{closer}]|=(?!\s*+[{{\"])|\{{[^{{}}]*+\}})*+)") for closer in "})"
}
_GAP_PATTERN = re.compile(r"(?:[\s,]++|%[^\n]*+)*+")
_FIELD_NAME_PATTERN = re.compile(r"([^=,{}\"@%\n]++)\s*+=\s*+")
_BARE_VALUE_PATTERN_BY_CLOSER = {closer: re.compile(rf"[^,#%={{}}\"\n{closer}]*+") for closer in "})"}
_CONCATENATION_PATTERN = re.compile(r"\s*+#\s*+")
# BibTeX counts a brace after a backslash, but several exporters assume that it does not.
_DELIMITER_PATTERNS = re.compile(r'[{}]|(?<!\\)"'), re.compile(r'(?<!\\)[{}"]')


class BibtexSyntaxError(ValueError):
    def __init__(self, offset: int, reason: str) -> None:
        super().__init__(reason)
        self.offset = offset


class BibtexField(NamedTuple):
    name: str
    """In lower case."""
    value: str
    """TeX without the outer delimiters, with macros expanded and concatenations joined."""
    start: int
    end: int
    """`start` and `end` enclose the value's source text, including its delimiters."""
    closer: str
    """The value's last delimiter, or "" if it ends in a macro or a number."""


class BibtexEntry(NamedTuple):
    entry_type: str
    key: str
    fields: list[BibtexField]
    start: int
    content_end: int
    """The end of the last field, or else of the key."""


class BibtexParser:
    """Parses `text` in linear time. Iterating raises `BibtexSyntaxError` at the first malformed entry."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._offset = self._block_start = 0
        self._value_by_macro: dict[str, str] = {}
        self._delimiter_pattern, self._other_delimiter_pattern = _DELIMITER_PATTERNS

    def __iter__(self) -> Iterator[BibtexEntry]:
        is_commented_out = False  # Commenting out an entry's first line disables the entire entry.
        while match := _TOP_LEVEL_PATTERN.search(self._text, self._offset):
            self._offset = match.end()
            if match["type"]:
                is_commented_out = False
                if entry := self._parse_block_with_either_brace_rule(match):
                    yield entry
            elif match["stray"] and not is_commented_out:
                raise BibtexSyntaxError(
                    match.start(), f"{match['stray'].strip()!r} is outside any entry. Check the braces before it."
                )
            is_commented_out |= bool(match["commented_entry"])

    def _parse_block_with_either_brace_rule(self, header: re.Match[str]) -> BibtexEntry | None:
        try:
            return self._parse_block(header)
        except BibtexSyntaxError:
            self._delimiter_pattern, self._other_delimiter_pattern = (
                self._other_delimiter_pattern,
                self._delimiter_pattern,
            )
            return self._parse_block(header)

    def _parse_block(self, header: re.Match[str]) -> BibtexEntry | None:
        """Parse the block that `header` opens. Return None for a comment, a preamble or a macro definition."""
        self._block_start, self._offset = header.span()
        block_type, closer = header["type"].lower(), _CLOSER_BY_OPENER[header["opener"]]
        if block_type in ("comment", "preamble"):
            if closer == "}":
                self._read_until(closer)
            return None
        if block_type == "string":
            self._value_by_macro |= {field.name: field.value for field in self._read_fields(closer)}
            return None
        key = self._read_key(closer)
        key_end = self._offset
        fields = self._read_fields(closer)
        return BibtexEntry(block_type, key, fields, header.start(), fields[-1].end if fields else key_end)

    def _read_key(self, closer: str) -> str:
        match = _KEY_PATTERN_BY_CLOSER[closer].match(self._text, self._offset)
        if not match or self._text.startswith("=", match.end()):
            return ""
        self._offset = match.end()
        return match[1].strip()

    def _read_fields(self, closer: str) -> list[BibtexField]:
        fields: list[BibtexField] = []
        while True:
            self._read_pattern(_GAP_PATTERN)
            if self._text.startswith(closer, self._offset):
                self._offset += 1
                return fields
            if not (match := _FIELD_NAME_PATTERN.match(self._text, self._offset)):
                excerpt = self._text[self._offset : self._offset + 30].partition("\n")[0]
                self._raise_error(
                    f"Expected a field or {closer!r}, but found {repr(excerpt) if excerpt else 'the end'}."
                )
            self._offset = match.end()
            fields.append(self._read_field_value(match[1].strip().lower(), closer))

    def _read_field_value(self, name: str, entry_closer: str) -> BibtexField:
        start, value = self._offset, ""
        while True:
            closer = {"{": "}", '"': '"'}.get(self._text[self._offset : self._offset + 1], "")
            if closer:
                self._offset += 1
                value += self._read_until(closer)
            else:
                bare_text = self._read_pattern(_BARE_VALUE_PATTERN_BY_CLOSER[entry_closer])
                token = bare_text.rstrip()
                self._offset -= len(bare_text) - len(token)
                value += self._value_by_macro.get(token.lower(), token)
            if not (match := _CONCATENATION_PATTERN.match(self._text, self._offset)):
                return BibtexField(name, value, start, self._offset, closer)
            self._offset = match.end()

    def _read_until(self, closer: str) -> str:
        """Return the text before the next `closer` that is outside braces, and move past that."""
        depth = 0
        for match in self._delimiter_pattern.finditer(self._text, self._offset):
            delimiter = match[0]
            if depth == 0 and delimiter == closer:
                start, self._offset = self._offset, match.end()
                return self._text[start : match.start()]
            depth += (delimiter == "{") - (delimiter == "}")
            if depth < 0:
                break
        self._raise_error(f"A value has no closing {closer!r}.")

    def _read_pattern(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self._text, self._offset)
        text = match[0] if match else ""
        self._offset += len(text)
        return text

    def _raise_error(self, reason: str) -> NoReturn:
        raise BibtexSyntaxError(self._block_start, reason)
