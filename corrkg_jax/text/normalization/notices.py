"""Removes the copyright and license notices that bibliographic databases add to abstracts.

A notice is recognized by its opening words, so a text about copyright or open access keeps its sentences.
"""

import re

from corrkg_jax.text.normalization.rewriting import Replacement, TextRewriter
from corrkg_jax.types import Span

_YEAR = r"(?:19|20)\d\d"
_COPYRIGHT_OPENING = re.compile(
    # An optional prefix,
    r"(?:\(Psyc\w+ Database Record |(?:Crown |Article )?(?:Copyright|COPYRIGHT):? ?)?"
    # then a copyright sign that is not attached to a product name,
    rf"(?:\u00a9(?:(?<![^\s.(]\u00a9)|(?= ?{_YEAR}))"
    # or a "(c)" that is not a list marker, as it is in "(c) 2000 patients".
    rf"|\([cC]\)(?=,? ?(?:{_YEAR}(?! (?!by)[a-z])|Copyright|The Author|Author)|(?<=ght \(.\))))"
    # Alternatively, a year and Elsevier's name, after whatever a PDF's font gave for the copyright sign,
    rf"|(?<!\S)(?:[^\s.] )?{_YEAR}(?= (?:Published by )?Elsevier (?:Ltd|B\.V|Inc|Science|Masson|GmbH|Ireland))"
    # or a sentence that starts with "Copyright 2020",
    rf"|(?:^|(?<=[.\n])|(?<=\. ))(?:(?:Crown )?Copyright,? (?=(?:by )?{_YEAR}|the [Aa]uthor)"
    # or with "Published by" near the end of the text.
    r"|(?:Published|Production and hosting) (?:\d{4}\b|by (?=[A-Z]))(?=[^\n]{0,400}$))"
)
# The rest of a copyright notice: punctuation, capitalized names, years, and the listed lowercase words.
_COPYRIGHT_HOLDERS = re.compile(
    r"(?:[^\w\n]|(?:[^\Wa-z]\w*|of|and|by|the|for|on|behalf|in|to|from|under|with|as|its|or|part|trading|exclusive"
    r"|licen[cs]ee?d?|authors?|s|publisher|published|their|employer|if|applicable|all|rights|reserved|et|al|de[rls]?|des"
    r"|du|la|y|e|und|f\u00fcr|di|do|da|an|imprint|company|division|plc|v|p)\b)*"
)
# Everything up to the last company suffix, year or sentence end.
_THROUGH_LAST_HOLDER = re.compile(
    rf".*(?:\b(?:Ltd|Limited|Inc|LLC|GmbH|AG|B\.V|IEEE|ACM|Press|Authors?(?:\(s\))?|reserved|{_YEAR})\b\.?"
    r"|\w\.(?= ?[A-Z]))"
)
# Everything up to the end of the line, or up to a sentence of prose such as "We study".
_REST_OF_LINE = re.compile(r"[^\n]{0,300}?(?:\.(?= (?:We|The|This|These|Our|In|Here|An?) [a-z])|(?=\n)|$)")
_THIS_WORK = r"This (?:[Oo]pen[- ][Aa]ccess )?(?:article|work|paper|chapter|book|manuscript|document|content|preprint)"
_LICENSE_NOTICE = re.compile(
    # One of the standard openings. Those that end in "under" must be followed by the name of a license.
    r"(?:(?:Open Access:? )?(?:This is an? [Oo]pen[- ][Aa]ccess (?:article|paper|chapter|publication)"
    rf"|{_THIS_WORK} (?:is|has been) (?:protected by copyright"
    r"|(?:an? )?(?:[Oo]pen[- ][Aa]ccess|U\.?S\.? Government work)"
    r"|(?:licen[sc]ed|distributed|published|released|(?:made )?(?:freely )?available) under "
    r"(?=[^\n]{0,80}(?:icen[sc]e|CC|Commons))))"
    r"|(?:Licen[sc]ed|Distributed|Published|Re-use permitted) under (?=[^\n]{0,60}(?:icen[sc]e|CC|Commons))"
    r"|Licensee [A-Z]|All [Rr]ights? (?:are )?[Rr]eserved|ALL RIGHTS RESERVED|For [Pp]ermissions?,? (?:please|e-?mail)"
    r"|No commercial re-use|See rights and permissions"
    r"|(?:Selection (?:and|and/or) p|P)eer[- ]review under (?:the )?responsibility"
    r"|The use, distribution or reproduction in other|No use, distribution or reproduction is)"
    # The rest of the sentence. A period after an initial does not end it.
    r"[^\n]{0,600}?(?:(?<!\b[A-Z])\.(?= [A-Z]|\n|$)|(?=\n)|$)"
)
# Substring search is much faster than the patterns, so they start only shortly before the first of these hints.
_COPYRIGHT_HINTS = ("\u00a9", "(c)", "(C)", "opyright", "OPYRIGHT", "Published ", "hosting by", "(Psyc", " Elsevier ")
_LICENSE_HINTS = ("icens", "icenc", "eserved", "ESERVED", "Commons", "CC BY", "CC-BY", "ccess ", "ermission", "Governm")
_COPYRIGHT_LOOKBEHIND = 20
_LICENSE_LOOKBEHIND = 160
_MAX_HOLDERS_LENGTH = 400


def remove_notices(rewriter: TextRewriter) -> None:
    """Remove each notice with the whitespace before it or, at the start of the text, the whitespace after it."""
    text = rewriter.text
    replacements: list[Replacement] = []
    previous_end = 0
    for start, end in _find_notice_spans(text):
        start = max(len(text[:start].rstrip()), previous_end)
        if start == 0:
            end = len(text) - len(text[end:].lstrip())
        needs_space = start > 0 and text[end : end + 1].strip()
        replacements.append((start, end, " " if needs_space else ""))
        previous_end = end
    rewriter.apply_replacements(replacements)


def _find_notice_spans(text: str) -> list[Span]:
    """Return sorted, disjoint spans. Notices that are separated only by whitespace are merged."""
    spans = []
    copyright_offset = _find_first_hint(text, _COPYRIGHT_HINTS)
    if copyright_offset >= 0:
        openings = _COPYRIGHT_OPENING.finditer(text, max(copyright_offset - _COPYRIGHT_LOOKBEHIND, 0))
        spans += [(opening.start(), _find_copyright_end(text, *opening.span())) for opening in openings]
    license_offset = _find_first_hint(text, _LICENSE_HINTS)
    if spans and not 0 <= license_offset <= copyright_offset:
        license_offset = copyright_offset
    if license_offset >= 0:
        licenses = _LICENSE_NOTICE.finditer(text, max(license_offset - _LICENSE_LOOKBEHIND, 0))
        spans += [match.span() for match in licenses]

    merged_spans: list[Span] = []
    for start, end in sorted(spans):
        if merged_spans and not text[merged_spans[-1][1] : start].strip():
            start, previous_end = merged_spans.pop()
            end = max(previous_end, end)
        merged_spans.append((start, end))
    return merged_spans


def _find_first_hint(text: str, hints: tuple[str, ...]) -> int:
    """Return the lowest offset of any of `hints` in `text`, or -1."""
    return min((offset for offset in map(text.find, hints) if offset >= 0), default=-1)


def _find_copyright_end(text: str, opening_start: int, opening_end: int) -> int:
    """Return the end offset of the copyright notice whose opening words have the given span."""
    holders = _COPYRIGHT_HOLDERS.match(text, opening_end, opening_end + _MAX_HOLDERS_LENGTH)
    holders_end = holders.end() if holders else opening_end
    if text[holders_end : holders_end + 1] in ("", "\n"):
        return holders_end
    follows_sentence = text[max(opening_start - 2, 0) : opening_start].rstrip(" ").endswith(".")
    if follows_sentence and (rest_of_line := _REST_OF_LINE.match(text, opening_end)):
        return rest_of_line.end()
    # The notice precedes the abstract, as in Scopus, and the abstract's first words were matched as holders.
    last_holder = _THROUGH_LAST_HOLDER.match(text, opening_end, holders_end)
    return last_holder.end() if last_holder else opening_end
