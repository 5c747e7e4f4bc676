"""Converts LaTeX, as in arXiv abstracts and BibTeX fields, to plain text."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import Any

from corrkg_jax.overrides import silence_logger
from corrkg_jax.text.normalization.rewriting import PARAGRAPH_BREAK, Replacement, TextRewriter
from corrkg_jax.text.normalization.scripts import convert_subscript, convert_superscript, get_left_context
from corrkg_jax.text.words import collapse_whitespace

INLINE_MATH = r"(?<!\\)\$(?=[^\s$])[^$]{0,200}?(?<=[^\s\\])\$(?!\d)"
"""The pattern of `$...$` with no space inside either dollar sign, which excludes "$5 or $10"."""

_FORMULA = re.compile(
    rf"\$\$[^$]{{1,600}}\$\$|{INLINE_MATH}"
    r"|\$ [^$\n]{0,100}\\[^$\n]{0,100}\$"  # $ \alpha $: spaces are allowed if there is a macro
    r"|\\\(.{1,300}?\\\)|\\\[.{1,600}?\\\]"  # \(...\) and \[...\]
    r"|\\begin\{(equation|align|eqnarray|gather)(\*?)\}.{0,2000}?\\end\{\1\2\}",
    re.DOTALL,
)
# The text between two currency signs, as in "$5 to US$".
_PRICE_PAIR = re.compile(r"\$[\d.,]+[^\\^_{=]*(?:[A-Za-z]{2}|[-/(])\$")
# _{ij}, ^\alpha or ^2.
_SCRIPT = re.compile(r"(?P<operator>[_^])(?:\{(?P<group>[^{}]*)\}|(?P<token>\\[A-Za-z]+|[^\s{}\\]))")
_TRAILING_MACRO = re.compile(r"\\[A-Za-z]+$")
_UNESCAPED_PERCENT = re.compile(r"(?<!\\)%")
_OPERATOR_OR_SPACE = re.compile(r"[ =<>,(/]")
_SYMMETRY_GROUP = re.compile(r"[A-Z]+\(\d\)")

# \"o, \'{e} or \v{C}.
_ACCENTED_LETTER = r"""\\["'`^~=.](?:\{\\?[A-Za-z]\}|\\?[A-Za-z])|\\[Hcvukrdb](?:\{\\?[A-Za-z]\}| [A-Za-z])"""
_SPECIAL_LETTER = r"\\(?:ss|aa|AA|ae|AE|oe|OE|[oOlLi])(?![A-Za-z])"
# A braced argument with up to one level of nesting.
_ARGUMENT = r"\{(?:[^{}]|\{[^{}]*\})*\}"
_MARKUP = re.compile(
    # A letter or an escaped character, which is converted.
    rf"(?P<symbol>\{{(?:{_ACCENTED_LETTER}|{_SPECIAL_LETTER})\}}|{_ACCENTED_LETTER}|{_SPECIAL_LETTER}(?:\{{\}}| )?"
    r"|\\[%&#$_])"
    # A macro that is removed with its arguments: ~\citep[p. 2]{key}.
    r"|(?P<reference>~?\\(?:[a-z]*cite[a-z]*|[a-zC]*ref|label|url|footnote|thanks|[hv]space|includegraphics"
    rf"|documentclass|usepackage|bibliography\w*)\*?(?:\[[^\]]*\]){{0,2}}{_ARGUMENT})"
    r"|(?P<paragraph>\\(?:begin|end)\{[\w*]+\}|\\(?:item|par)\b|\\\\(?=\s))"
    r"|(?P<heading>\\(?:(?:sub)*section|chapter|paragraph|title)\*?\{)[^{}]*\}"
    # A macro that is removed while its text is kept: \textbf{text}, {\it text}, \href{url}{text}.
    rf"|(?P<wrapper>\\(?:href|textcolor){_ARGUMENT}|\\(?:em|it|bf|rm|sc|tt|sl|sf|noindent)\b ?"
    r"|\\[A-Za-z]+\*?(?=\{[^}]))"
    # A macro without arguments. The lookbehind excludes Windows paths.
    r"|(?P<macro>(?<![\w:.+)\\])\\[A-Za-z]+|\\[A-Za-z]+(?=\{\}))"
    r"|(?P<space>\\[ ,;:]|(?<=[\w.])~(?=\w))"
    r"|(?P<quote>``|'')"
    # Braces, and hyphenation and spacing commands, which are removed.
    r"|[{}]|\\[-/!@]"
)
_REPLACEMENT_BY_GROUP = {"paragraph": PARAGRAPH_BREAK, "space": " ", "quote": '"'}
# An accent, an escape or a macro. Without one, braces and tildes are literal text.
_MARKUP_HINT = re.compile(r"""\\["'`^~=]\{?[A-Za-z]|\\[%&]|\\[A-Za-z]+[{\[]|(?<![\w:.+)\\])\\[A-Za-z]{2}""")
_SILENCED_LOGGER = silence_logger("pylatexenc")


def remove_latex(rewriter: TextRewriter) -> list[str]:
    """Replace formulas, accents and macros with their text. Macro arguments are kept, except those of references.

    Return the text of each formula that is more than a single symbol or name.
    """
    matches = [match for match in _FORMULA.finditer(rewriter.text) if not _PRICE_PAIR.fullmatch(match.group())]
    replacements = [(*match.span(), _convert_formula(match)) for match in matches]
    rewriter.apply_replacements(replacements)
    if _MARKUP_HINT.search(rewriter.text) or (replacements and "~" in rewriter.text):
        rewriter.rewrite_matches(_MARKUP, _replace_markup)
    return [
        text for _, _, text in replacements if _OPERATOR_OR_SPACE.search(text) and not _SYMMETRY_GROUP.fullmatch(text)
    ]


@lru_cache(maxsize=2**12)
def convert_latex_to_text(source: str) -> str:
    """Convert `source` with pylatexenc. If that fails, replace its macros and delimiters with spaces."""
    try:
        with _SILENCED_LOGGER:
            return unicodedata.normalize("NFC", _load_converter().latex_to_text(source))
    except Exception:  # pylatexenc raises many exception types for a macro with missing arguments.
        return re.sub(r"\\[A-Za-z]+|[{}$]", " ", source)


def unwrap_text_macros(source: str) -> str:
    """Remove the macros outside formulas that pylatexenc would fail on or would drop with their text."""
    source = source.replace(r"\textbraceleft{}", r"\{").replace(r"\textbraceright{}", r"\}")
    parts = re.split(f"({INLINE_MATH})", source)
    parts[::2] = [_MARKUP.sub(_unwrap_macro, part) for part in parts[::2]]
    return "".join(parts)


@cache
def _load_converter() -> Any:
    from pylatexenc.latex2text import LatexNodes2Text

    return LatexNodes2Text()


def _unwrap_macro(match: re.Match[str]) -> str:
    markup = match.group()
    if match["wrapper"] or markup.startswith("\\href"):
        return "^" if markup == "\\textsuperscript" else ""
    is_unknown_macro = match["macro"] and not convert_latex_to_text(markup)
    return markup.lstrip("\\") if is_unknown_macro else markup


def _convert_formula(formula: re.Match[str]) -> str:
    # An unescaped percent sign would start a comment.
    source = _UNESCAPED_PERCENT.sub(r"\\%", formula.group())
    source = _SCRIPT.sub(lambda script: f"{{{_convert_script(formula, script)}}}", source)
    return collapse_whitespace(unicodedata.normalize("NFKC", convert_latex_to_text(source)))


def _convert_script(formula: re.Match[str], script: re.Match[str]) -> str:
    """Return the baseline text of a superscript or subscript inside `formula`."""
    argument = script["group"] or script["token"] or " "
    # ^\circ is a degree sign.
    text = convert_latex_to_text(f"${argument}$").replace("\u2218", "\u00b0")
    if text == "\u00b0":
        return text
    left_context = get_left_context(formula) + formula.group()[: script.start()].lstrip("$")
    # A macro such as \alpha counts as a letter.
    previous_character = _TRAILING_MACRO.sub("x", left_context.replace("{", "").replace("}", ""))[-1:]
    convert_script = convert_superscript if script["operator"] == "^" else convert_subscript
    return convert_script(previous_character, text)


def _replace_markup(match: re.Match[str]) -> list[Replacement]:
    if match["heading"]:
        return [(*match.span("heading"), PARAGRAPH_BREAK), (match.end() - 1, match.end(), PARAGRAPH_BREAK)]
    if match["symbol"] or match["macro"]:
        # An unknown macro, such as \ourtool, is usually a name.
        new_text = convert_latex_to_text(match.group()) or match.group().lstrip("\\")
    else:
        new_text = _REPLACEMENT_BY_GROUP.get(match.lastgroup or "", "")
    return [(*match.span(), new_text)]
