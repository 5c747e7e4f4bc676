"""Removes HTML, JATS, MathML and Markdown markup."""

import html
import re

from corrkg_jax.text.normalization.mathml import convert_mathml
from corrkg_jax.text.normalization.rewriting import PARAGRAPH_BREAK, Replacement, TextRewriter
from corrkg_jax.text.normalization.scripts import convert_subscript, convert_superscript, get_left_context

# Only these tags are removed, so that "a<b and c>d" and "<mask>" are preserved.
_INLINE_TAGS = "a|b|i|u|em|strong|span|font|small|code|tt|sc|sub|sup|inf|italic|bold"
_BLOCK_TAGS = "p|br|div|li|ul|ol|h[1-6]|sec|title"
_ATTRIBUTES = r"""(?:\s+[\w:-]+=(?:"[^"<>]*"|'[^'<>]*'|[^\s"'<>]+))*\s*/?"""
_HTML = re.compile(
    r"<(?P<script_tag>sub|sup|inf)>(?P<script>[^<>]*)</(?P=script_tag)>"  # <sub>2</sub>
    rf"|</?(?:jats:)?(?:{_INLINE_TAGS}|(?P<block_tag>{_BLOCK_TAGS})){_ATTRIBUTES}>"  # <span class="x">, </jats:p>
    rf"|</?(?:(?:jats|mml|ce):[\w-]+|(?:inline|disp)-formula|tex-math){_ATTRIBUTES}>"  # publishers' other elements
    r"|(?P<entity>&#?\w{1,8};)",  # &amp;
    re.IGNORECASE,
)
_MATHML = re.compile(r"<(?P<name>(?:\w+:)?math)\b[^<>]*+>(?:[^<]++|<(?!/?(?P=name)\b))*+</(?P=name)>")
_ESCAPED_MARKUP = re.compile(r"&(?:lt|amp|#60|#38);", re.IGNORECASE)
_MAX_ESCAPING_DEPTH = 3
_INLINE_MARKDOWN = re.compile(
    r"(?<![\w*`])(?P<opening>\*{1,3}|`)(?=\w)[^*`\n]{0,200}[^*`\s](?P<closing>(?P=opening))(?![\w*`])"  # **bold**
    r"|(?P<link_opening>!?\[)[^\[\]\n]{1,200}(?P<link_target>\]\([^()\s]*[/.#][^()\s]*\))"  # [text](a.b/c)
)
_LINE_MARKER = re.compile(
    r"^(?:#{1,6} +(?P<heading>.*)"  # a Markdown heading
    r"|[ \t]*(?:[-*+\u2022\u2023\u25aa\u25cf\u25e6\u00b7]|\(?\d{1,2}[.)]|\(?[a-z]\))[ \t]+)",  # a bullet, "1." or "(a)"
    re.MULTILINE,
)


def remove_html(rewriter: TextRewriter) -> None:
    """Remove tags and decode character entities, even twice-escaped ones. A block tag becomes a paragraph break."""
    for _ in range(_MAX_ESCAPING_DEPTH):
        has_escaped_markup = _ESCAPED_MARKUP.search(rewriter.text)
        if "math" in rewriter.text:
            rewriter.rewrite_matches(_MATHML, lambda match: [(match.start(), match.end(), convert_mathml(match[0]))])
        rewriter.rewrite_matches(_HTML, _replace_html)
        if not has_escaped_markup:
            break


def remove_inline_markdown(rewriter: TextRewriter) -> None:
    """Remove the delimiters of emphasis, code and links, and keep their text."""
    rewriter.rewrite_matches(_INLINE_MARKDOWN, _replace_markdown_delimiters)


def remove_line_markers(rewriter: TextRewriter) -> None:
    """Replace the markers of headings and list items with paragraph breaks."""
    rewriter.rewrite_matches(_LINE_MARKER, _replace_line_marker)


def _replace_html(match: re.Match[str]) -> list[Replacement]:
    if match["script_tag"]:
        convert_script = convert_superscript if match["script_tag"].lower() == "sup" else convert_subscript
        # The context may end in a tag. A subscript then counts as a digit (sulfate) and italics as a variable.
        left_context = get_left_context(match).replace("sub>", "0").replace("inf>", "0").replace("</i>", "x")
        new_text = convert_script(left_context, html.unescape(match["script"]))
    elif match["entity"]:
        new_text = html.unescape(match["entity"])
    else:
        new_text = PARAGRAPH_BREAK if match["block_tag"] else ""
    return [] if new_text == match.group() else [(*match.span(), new_text)]


def _replace_markdown_delimiters(match: re.Match[str]) -> list[Replacement]:
    return [(*match.span(group), "") for group in ("opening", "closing", "link_opening", "link_target") if match[group]]


def _replace_line_marker(match: re.Match[str]) -> list[Replacement]:
    if match["heading"] is None:
        return [(*match.span(), PARAGRAPH_BREAK)]
    return [(match.start(), match.start("heading"), PARAGRAPH_BREAK), (match.end(), match.end(), PARAGRAPH_BREAK)]
