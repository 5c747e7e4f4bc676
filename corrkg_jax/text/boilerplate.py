"""Finds boilerplate: URLs, citations, cross-references, section headings, measurements and statistics.

Boilerplate stays in the text, but no phrase may overlap it. Copyright notices are removed earlier, by normalization.
A slow pattern runs only where a fast one, its "hint", matches.
"""

import re
from collections.abc import Iterator

from corrkg_jax.text.english.data_files import read_word_list
from corrkg_jax.types import Span

_ADDRESS = re.compile(
    r"(?<![\w.+-])(?:"
    r"(?:[a-z]{3,6}://|www\.|mailto:|(?:doi:? ?|DOI:? ?)?10\.\d{4,9}/|arXiv:)[^\s<>]+"  # https://a.b, doi:10.1000/x
    r"|[\w.+-]+@[\w-]+\.[\w.-]+"  # name@example.org
    r"|(?:[\w-]+\.)+(?:com|org|net|edu|gov|io|uk|de|eu|fr|cn|ch)/[^\s<>]*)"  # example.org/path
)
_ADDRESS_HINT = re.compile(r"[.:](?://|(?<=www\.)|[a-z]{2,3}/|(?<=10\.)\d{4}|(?<=Xiv:))")

# "Smith" or "van der Berg".
_SURNAME = r"(?:(?:van|von|de|der|den|di|da|la|le) ){0,2}(?<![\w'-])[A-Z\u00c0-\u00de\u0100-\u017f][^\W\d][\w'-]*"
# "Smith", "Smith & Jones" or "Smith, Lee, and Jones".
_AUTHORS = rf"{_SURNAME}(?:(?:, {_SURNAME}){{0,4}},? (?:and|&) {_SURNAME})?"
_YEAR = r"(?:1[6-9]|20)\d\d[a-z]?\b"
_CITATION = re.compile(
    # "Smith J. et al"
    rf"{_SURNAME}(?: [A-Z]\.?)?,? et\.? al\b"
    # "(Smith and Jones, 2018)" or "(see Smith 2018; ..."
    rf"|(?:(?<=[(\[])|(?<=; )|(?<=see )|(?<=e\.g\., )|(?<=cf\. )){_AUTHORS},? {_YEAR}(?=[);,:\]])"
    # "Smith (2018)". After "the" or "in", the name is more likely an event or a location than an author.
    rf"|(?<![Tt]he )(?<![Ii]n )(?<![A-Z][a-z]\ ){_AUTHORS}(?<![A-Z]) \({_YEAR}(?=[),:;])"
)
_YEAR_HINT = re.compile(r"[12][0-9]{3}[a-z]?[);,:\]]")
_ET_AL_HINT = re.compile(r" et\.? al\b")
# Capitalized words in mid-sentence, at the end of the searched range.
_NAME_PREFIX = re.compile(r"[a-z,] (?:[A-Z][\w-]* ){1,20}$")

# "Fig. 2a", "Table S1", "Eq. (3", or JEL classification codes at the end of the text.
_CROSS_REFERENCE = re.compile(
    r"(?:Fig(?:ure)?|Table|Eq(?:uation)?|Section|Appendix|Chapter|Ref)s?\.? \(?S?\d+[a-z]?\b|JEL [^\n]{0,80}$"
)
_CROSS_REFERENCE_HINTS = ("Fig", "Table", "Eq", "Section", "Appendix", "Chapter", "Ref", "JEL")

_HEADING_WORD = rf"(?i:(?:{'|'.join(read_word_list('heading_words'))})s?)\b"
_HEADING = re.compile(
    # Up to five heading words at the start of a sentence, such as "Materials and methods",
    rf"[.?!\n)] ?(?=[A-Z])(?P<words>{_HEADING_WORD}"
    rf"(?:(?i:,? and | ?[/&] ?|, | of the | of | for | ){_HEADING_WORD}){{0,4}})"
    # followed by a colon, a dash, a line break or the start of another sentence,
    r"(?:(?P<colon> ?:)|(?= - |\n|\. [A-Z]| (?:The|This|These|We|To|In|An?|Our|Of|There|[A-Z][a-z]+(?<=[A-Z]{3} )) )"
    # or, if they are uppercase, by any capitalized word or a number.
    r"|(?<=[A-Z]{3})(?= [A-Z][a-z]| \d))"
)
# At the start of a sentence, these words are rarely its topic.
_UNAMBIGUOUS_HEADING = re.compile(
    r"(?i)abstract|\baim|background|conclusion|finding|implication|introduction|keyword|method|objective|originality"
    r"|purpose|result|summary"
)

_UNIT = (
    r"(?:[kmcdnpf\u03bcuMGT]?(?:g|m|s|L|l|mol|Hz|Pa|Wh|Ah|eV|Da|Gy|Sv|Bq|bp|bps|bit|cal|bar)"  # optional prefix: kg, Hz
    r"|[km\u03bcunpMGT][MVAWJNTKSFB]"  # required prefix: mV, GB
    r"|mu ?[gmlLM]|mmHg|bpm|rpm|pp[mbt]|psi|dB[mA]?|IU|U|CFU|cfu|mEq|h|hr|min|sec|d|yr|ha|t|kb|Mb|ka|Ma|lb|oz|ft|mph|wt"
    r"|vol|[KVWJNMT](?! (?:cell|lymph|help))"  # a single letter, except in "T cells"
    r"|\u00b0 ?[CF]|degrees? [CF]\b)"
    r"(?:\^?-?[123]|\(-?[123]\))?(?![\w-])"  # an optional exponent: m2, s^-1, m(3)
)
_TIME_UNIT = r"(?i:second|minute|hour|day|week|month|year)s?\b"
_QUANTITY = re.compile(
    r"\d(?<![\w.-]\d)(?:[\d.,^-]{0,20}\d)?"  # a number or a range that starts a word
    rf"(?:(?: |(?![A-Zmsdt]\b)){_UNIT}"  # 5 mg or 5mg, but not 3T or 1990s
    rf"(?:(?:/| per | (?=\w+\^?\(?-\d))(?:{_UNIT}|{_TIME_UNIT}))*"  # /kg, per day, L-1
    rf"| {_TIME_UNIT}(?!-)"  # 3 days
    r"| ?%(?: (?:CI|confidence intervals?)\b)?)"  # 95% CI
)
# A ratio of units without a number: "mg/kg/day".
_UNIT_RATIO = re.compile(rf"(?<![\w/-])(?=[a-z\u03bc]){_UNIT}(?:/(?:{_UNIT}|{_TIME_UNIT}))+")
_UNIT_RATIO_HINT = re.compile(r"/\w{1,4}\b")
# The "< 0" and the "p" of "p < 0.05".
_COMPARISON = re.compile(r"[<=>\u2264\u2265]=? ?-?\.?\d")
_STATISTIC_SYMBOL = re.compile(r"\b(?:\w|a?OR|HR|RR|SD|SE|CI|df|IQR|R\^?2|[Pp][- ]value) ?$")

# The number of characters beside a hint that the corresponding pattern searches.
_CITATION_LOOKBEHIND = 90
_NAME_PREFIX_LOOKBEHIND = 40
_UNIT_RATIO_LOOKBEHIND = 6
_UNIT_RATIO_LOOKAHEAD = 12
_STATISTIC_LOOKBEHIND = 9


def find_boilerplate_spans(text: str, title_length: int = 0) -> Iterator[Span]:
    """Yield the spans of boilerplate in the normalized `text`. They may overlap and are not sorted.

    Section headings are searched for only after the first `title_length` characters.
    """
    if "@" in text or _ADDRESS_HINT.search(text):
        yield from (match.span() for match in _ADDRESS.finditer(text))
    yield from _find_citations(text)
    yield from _find_headings(text, title_length)
    if any(hint in text for hint in _CROSS_REFERENCE_HINTS):
        yield from (match.span() for match in _CROSS_REFERENCE.finditer(text))
    yield from (match.span() for match in _QUANTITY.finditer(text))
    for hint in _UNIT_RATIO_HINT.finditer(text):
        search_start = max(hint.start() - _UNIT_RATIO_LOOKBEHIND, 0)
        if ratio := _UNIT_RATIO.search(text, search_start, hint.end() + _UNIT_RATIO_LOOKAHEAD):
            yield ratio.span()
    for comparison in _COMPARISON.finditer(text):
        search_start = max(comparison.start() - _STATISTIC_LOOKBEHIND, 0)
        if symbol := _STATISTIC_SYMBOL.search(text, search_start, comparison.start()):
            yield symbol.span()


def _find_citations(text: str) -> Iterator[Span]:
    for hint in (*_YEAR_HINT.finditer(text), *_ET_AL_HINT.finditer(text)):
        for match in _CITATION.finditer(text, max(hint.end() - _CITATION_LOOKBEHIND, 0), hint.end() + 1):
            # In "the Paris Agreement (2015)", the matched word ends a longer name and is not an author.
            search_start = max(match.start() - _NAME_PREFIX_LOOKBEHIND, 0)
            if "(" not in match.group() or not _NAME_PREFIX.search(text, search_start, match.start()):
                yield match.span()


def _find_headings(text: str, title_length: int) -> list[Span]:
    """Return the headings if `text` is a structured abstract: it has two unambiguous headings, or one with a colon."""
    # The prepended line feed lets a heading start the text, and shifts the offsets by one.
    headings = list(_HEADING.finditer(f"\n{text}", title_length))
    unambiguous_headings = [match for match in headings if _UNAMBIGUOUS_HEADING.search(match["words"])]
    if len(unambiguous_headings) < 2 and not any(match["colon"] for match in unambiguous_headings):
        return []
    return [(match.start("words") - 1, match.end("words") - 1) for match in headings]
