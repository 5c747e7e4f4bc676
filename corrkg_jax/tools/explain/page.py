"""Renders one self-contained HTML page that shows why each document got its phrases."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from math import exp
from typing import NamedTuple

import jax
import jinja2
import numpy as np
from scipy.special import expit

from corrkg_jax.generator import KeyphraseGenerator
from corrkg_jax.models.checkpoint.bundle import ModelBundle
from corrkg_jax.pipeline import Pipeline
from corrkg_jax.preprocessing.document import PreprocessedDocument
from corrkg_jax.ranking.candidate import Candidate
from corrkg_jax.ranking.model_output import ModelOutput
from corrkg_jax.ranking.selection import convert_to_keyphrases
from corrkg_jax.ranking.settings import DecodeSettings
from corrkg_jax.runtime.compilation import enable_compilation_cache
from corrkg_jax.tools.explain.transport_plans import TransportPlans, compute_transport_plans
from corrkg_jax.types import Document, Keyphrase

MAX_REJECTED_ROWS = 5
MAX_TARGET_TOKENS = 128
MIN_VISIBLE_FRACTION = 0.004
"""A heat map cell that supplies less of its target token's mass is not drawn."""


class CandidateRow(NamedTuple):
    candidate: Candidate
    is_selected: bool
    head_probability: float | None
    keyword_probability: float | None


class CandidateGroup(NamedTuple):
    """The table of a document's present phrases, or of its absent ones."""

    is_present: bool
    rows: list[CandidateRow]
    min_score: float
    min_votes: int | None
    """None if the scores are probabilities."""


class DocumentSection(NamedTuple):
    document_id: str
    preprocessed: PreprocessedDocument
    segments: list[tuple[str, list[str]]]
    groups: list[CandidateGroup]
    transport_plans: TransportPlans | None


def render_explanation_page(model_name: str, settings: DecodeSettings, documents: Sequence[Document]) -> str:
    """Decode `documents` with the model `model_name`, and return the page's HTML."""
    enable_compilation_cache()
    bundle = ModelBundle.load(model_name).merge_adapter()
    bundle = replace(bundle, weights=jax.device_put(bundle.weights))
    generator = KeyphraseGenerator(bundle, settings)
    outputs = sorted(generator.compute_model_outputs(documents), key=lambda output: output.document_index)
    sections = [
        _build_section(bundle, generator.pipeline, document, output)
        for document, output in zip(documents, outputs, strict=True)
    ]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.get_template("page.html")
    return template.render(sections=sections, pipeline=generator.pipeline, find_visible_cells=_find_visible_cells)


def _build_section(bundle: ModelBundle, pipeline: Pipeline, document: Document, output: ModelOutput) -> DocumentSection:
    preprocessed = output.preprocessed
    ranking = pipeline.rank(pipeline.propose(preprocessed, output.beams, output.scores))
    selected = pipeline.select(preprocessed, ranking)
    selected_texts = tuple(candidate.text for candidate in selected)
    groups = [_build_group(pipeline, ranking, set(selected_texts), is_present) for is_present in (True, False)]
    segments = list(_split_at_spans(document.text, convert_to_keyphrases(selected, preprocessed.normalized)))

    transport_plans = None
    if selected and bundle.has_decoder:
        phrases = pipeline.text_format.order_target_phrases(replace(preprocessed.document, keyphrases=selected_texts))
        max_tokens = min(MAX_TARGET_TOKENS, bundle.config.max_position_embeddings)
        (target,) = bundle.tokenizer.encode([pipeline.text_format.format_target(phrases)], max_tokens)
        transport_plans = compute_transport_plans(bundle, preprocessed.windows[0].token_ids, target.token_ids)
    return DocumentSection(document.id, preprocessed, segments, groups, transport_plans)


def _build_group(
    pipeline: Pipeline, ranking: list[Candidate], selected_texts: set[str], is_present: bool
) -> CandidateGroup:
    """List the selected candidates and the best rejected ones, in rank order."""
    ranker = pipeline.ranker
    candidates = [candidate for candidate in ranker.apply_thresholds(ranking) if candidate.is_present == is_present]
    rejected_texts = [candidate.text for candidate in candidates if candidate.text not in selected_texts]
    shown_texts = selected_texts.union(rejected_texts[:MAX_REJECTED_ROWS])
    rows = [
        CandidateRow(
            candidate,
            candidate.text in selected_texts,
            None if candidate.head_logit is None else expit(candidate.head_logit),
            None if candidate.keyword_log_probability is None else exp(candidate.keyword_log_probability),
        )
        for candidate in candidates
        if candidate.text in shown_texts
    ]
    min_score = ranker.compute_min_score(is_present, ranking)
    return CandidateGroup(is_present, rows, min_score, ranker.get_min_votes(is_present))


def _split_at_spans(text: str, keyphrases: Sequence[Keyphrase]) -> Iterator[tuple[str, list[str]]]:
    """Split `text` at every span boundary, and yield each segment with the phrases that cover it."""
    depth_changes: dict[int, list[tuple[str, int]]] = {0: [], len(text): []}
    for keyphrase in keyphrases:
        for start, end in keyphrase.spans:
            depth_changes.setdefault(start, []).append((keyphrase.text, 1))
            depth_changes.setdefault(end, []).append((keyphrase.text, -1))
    depth_by_phrase = {keyphrase.text: 0 for keyphrase in keyphrases}
    for start, end in pairwise(sorted(depth_changes)):
        for phrase, change in depth_changes[start]:
            depth_by_phrase[phrase] += change
        yield text[start:end], [phrase for phrase, depth in depth_by_phrase.items() if depth]


def _find_visible_cells(plan: np.ndarray) -> Iterator[tuple[int, int, float]]:
    """Yield each visible cell's source index, target index and fraction of its target token's mass."""
    fractions = plan * plan.shape[1]
    for source_index, target_index in np.argwhere(fractions > MIN_VISIBLE_FRACTION).tolist():
        yield source_index, target_index, float(fractions[source_index, target_index])
