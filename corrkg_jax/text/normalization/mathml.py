"""Converts presentation MathML to the text that it displays."""

import html
import re

from corrkg_jax.text.normalization.scripts import convert_subscript, convert_superscript
from corrkg_jax.text.words import collapse_whitespace

_TOKEN_PATTERN = re.compile(r"<(?P<closing>/)?(?:\w++:)?(?P<name>[\w-]++)[^<>]*+>|(?P<text>[^<]++)")
_HIDDEN_ELEMENTS = ("annotation", "annotation-xml", "mphantom")
_MAX_DEPTH = 64


def convert_mathml(markup: str) -> str:
    """Return the text of one `math` element. Superscripts and subscripts are converted as in other markup."""
    open_elements: list[tuple[str, list[str]]] = [("", [])]
    for token in _TOKEN_PATTERN.finditer(markup):
        if token["text"]:
            if not token["text"].isspace():
                open_elements[-1][1].append(html.unescape(token["text"]))
        elif token[0].endswith("/>"):
            open_elements[-1][1].append(" " if token["name"] == "mspace" else "")
        elif not token["closing"]:
            if len(open_elements) < _MAX_DEPTH:
                open_elements.append((token["name"], []))
        elif len(open_elements) > 1:
            text = _format_element(*open_elements.pop())
            open_elements[-1][1].append(text)
    return collapse_whitespace("".join(text for _, children in open_elements for text in children))


def _format_element(name: str, children: list[str]) -> str:
    match name, children:
        case "msub", [base, subscript]:
            return base + convert_subscript(base[-1:], subscript)
        case "msup", [base, superscript]:
            return base + convert_superscript(base[-1:], superscript)
        case "msubsup", [base, subscript, superscript]:
            return _format_element("msup", [_format_element("msub", [base, subscript]), superscript])
        case "mfrac", [numerator, denominator]:
            return f"{numerator}/{denominator}"
        case "msqrt", _:
            return "\u221a" + "".join(children)
    return "" if name in _HIDDEN_ELEMENTS else "".join(children)
