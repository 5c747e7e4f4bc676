"""The normalization pipeline, through which the generator, its training and the extractors read all text."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

from corrkg_jax.text.model_format import lowercase_all_caps
from corrkg_jax.text.normalization.characters import normalize_characters
from corrkg_jax.text.normalization.damage import (
    attach_loose_accents,
    join_split_ligatures,
    repair_lost_characters,
    repair_mojibake,
    separate_attached_headings,
)
from corrkg_jax.text.normalization.latex import remove_latex
from corrkg_jax.text.normalization.lines import collapse_lines, join_hyphenated_words
from corrkg_jax.text.normalization.markup import remove_html, remove_inline_markdown, remove_line_markers
from corrkg_jax.text.normalization.notices import remove_notices
from corrkg_jax.text.normalization.rewriting import TextRewriter
from corrkg_jax.types import Document, Span

# The dash of "Navier--Stokes" or "1990--2000".
_DOUBLE_HYPHEN = re.compile(r"--(?<=\w--)(?=[A-Z\d])")


@dataclass(frozen=True)
class NormalizedDocument:
    """A document in plain text, with the mapping back to the offsets of the input."""

    document: Document
    """Its text has line feeds only between paragraphs."""
    to_original_span: Callable[[int, int], Span] | None = None
    """Maps a span of `document.text` to the input text. None if normalization changed nothing."""
    formulas: tuple[str, ...] = ()
    """The substrings of `document.text` that were LaTeX formulas."""

    @cached_property
    def lowercased_text(self) -> str:
        """`document.text`, with all-caps prose in lower case."""
        return lowercase_all_caps(self.document.text)


def normalize_document(document: Document) -> NormalizedDocument:
    """Repair damaged words, remove markup and copyright notices, apply NFKC, fold punctuation, and join lines."""
    title, title_formulas = _run_passes(document.title)
    abstract, abstract_formulas = _run_passes(document.abstract)
    remove_notices(abstract)
    if (title.text, abstract.text) == (document.title, document.abstract):
        return NormalizedDocument(document)
    normalized = replace(document, title=title.text, abstract=abstract.text)
    abstract_offsets = (len(version.text) - len(version.abstract) for version in (normalized, document))
    formulas = dict.fromkeys(map(normalize_text, title_formulas + abstract_formulas))
    return NormalizedDocument(normalized, partial(_map_span, title, abstract, *abstract_offsets), tuple(formulas))


def _map_span(
    title: TextRewriter, abstract: TextRewriter, abstract_offset: int, original_offset: int, start: int, end: int
) -> Span:
    """The abstract starts at `abstract_offset` in the normalized text, and at `original_offset` in the input."""
    if start < abstract_offset:
        return title.to_original_span(start, end)
    start, end = abstract.to_original_span(start - abstract_offset, end - abstract_offset)
    return start + original_offset, end + original_offset


def normalize_text(text: str) -> str:
    """Normalize a phrase, such as a gold label or a vocabulary term. Copyright notices are not removed."""
    rewriter, _ = _run_passes(text)
    return rewriter.text


def _run_passes(text: str) -> tuple[TextRewriter, list[str]]:
    """Return the rewritten `text` and its LaTeX formulas. A fast test skips each pass that cannot apply."""
    rewriter = TextRewriter(text)
    if not text.isascii():
        repair_mojibake(rewriter)
    if "<" in text or "&" in text:
        remove_html(rewriter)
    formulas = remove_latex(rewriter) if "\\" in text or "$" in text else []
    if "*" in text or "`" in text or "](" in text:
        remove_inline_markdown(rewriter)
    if "--" in text:
        rewriter.replace_matches(_DOUBLE_HYPHEN, "-")
    if "`" in text or not rewriter.text.isascii():
        attach_loose_accents(rewriter)
    if "\ufffd" in rewriter.text:
        repair_lost_characters(rewriter)
    join_split_ligatures(rewriter)
    if not (rewriter.text.isascii() and rewriter.text.isprintable()):
        normalize_characters(rewriter)
    separate_attached_headings(rewriter)
    if "\n" in rewriter.text:
        remove_line_markers(rewriter)
        join_hyphenated_words(rewriter)
    if "  " in rewriter.text or not rewriter.text.isprintable():
        collapse_lines(rewriter)
    return rewriter, formulas
