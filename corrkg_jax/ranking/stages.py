"""Chooses the ranker and the other stages of the pipeline, once, from a model and the settings."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from corrkg_jax.errors import InputError
from corrkg_jax.freqfs import VoteThresholds, sort_by_score
from corrkg_jax.models.checkpoint.metadata import ModelDescription
from corrkg_jax.models.tokenizer import Tokenizer
from corrkg_jax.preprocessing.document import PreprocessedDocument, preprocess_verbatim, preprocess_with_windows
from corrkg_jax.ranking import proposers
from corrkg_jax.ranking.candidate import Candidate
from corrkg_jax.ranking.config import RankerConfig
from corrkg_jax.ranking.length_policy import LengthPolicy
from corrkg_jax.ranking.rankers import LogisticRanker, Ranker, VoteRanker
from corrkg_jax.ranking.selection import SelectionLimits, select_by_threshold, select_candidates
from corrkg_jax.ranking.settings import PER_CALL_SETTING_NAMES, DecodeSettings, SearchConfig
from corrkg_jax.settings import validate_entries
from corrkg_jax.text.english.word_classes import load_lexicons
from corrkg_jax.text.model_format import TextFormat
from corrkg_jax.text.stemming import load_stemmer
from corrkg_jax.types import Document

_DEFAULT_WINDOW_TOKENS = 512
_VOTE_SETTING_NAMES = ("selection", "present_votes", "absent_votes")


@dataclass(frozen=True)
class Stages:
    """Everything in which pipelines differ, in the order of use."""

    uses_span_head: bool
    search_config: SearchConfig
    call_option_names: tuple[str, ...]
    """The settings that one call may override, because they need no other search."""
    load_resources: Callable[[], object]
    preprocess: Callable[[Document, Tokenizer, TextFormat, int], PreprocessedDocument]
    max_source_tokens: int
    proposers: Sequence[proposers.Proposer]
    ranker_config: RankerConfig
    ranker: Ranker
    order_candidates: Callable[[Iterable[Candidate]], list[Candidate]]
    apply_thresholds: Callable[[Ranker, Sequence[Candidate]], list[Candidate]]
    length_policy: LengthPolicy
    select_candidates: Callable[[Iterable[Candidate], str, SelectionLimits], list[Candidate]]


def build_stages(model: ModelDescription, settings: DecodeSettings) -> Stages:
    """Return the stages for `model` and `settings`, or raise `InputError` if its corrkg.json is invalid."""
    is_paper = settings.paper
    uses_span_head = model.has_span_head and not settings.requires_vote_ranking
    selection = settings.selection or "freqfs"
    is_sorted = selection in ("freqfs", "unfiltered")
    uses_thresholds = selection in ("freqfs", "unsorted")

    ranker_config = RankerConfig() if is_paper else _parse_ranker_config(model)
    search_config = resolve_search_config(model, settings)
    position_count = model.config.max_position_embeddings
    default_source_tokens = position_count if is_paper else min(_DEFAULT_WINDOW_TOKENS, position_count)
    return Stages(
        uses_span_head=uses_span_head,
        search_config=search_config,
        call_option_names=(*PER_CALL_SETTING_NAMES, "present_only", *(() if uses_span_head else _VOTE_SETTING_NAMES)),
        load_resources=load_stemmer if is_paper else load_lexicons,
        preprocess=preprocess_verbatim if is_paper else preprocess_with_windows,
        max_source_tokens=settings.max_source_tokens or default_source_tokens,
        proposers=_choose_proposers(settings, uses_span_head),
        ranker_config=ranker_config,
        ranker=_create_ranker(ranker_config, settings, search_config.beam_count, uses_span_head),
        order_candidates=sort_by_score if is_sorted else list,
        apply_thresholds=_apply_ranker_thresholds if uses_thresholds or settings.top else _accept_voted_candidates,
        length_policy=LengthPolicy.from_settings(settings, uses_span_head, uses_thresholds),
        select_candidates=select_by_threshold if is_paper else select_candidates,
    )


def resolve_search_config(model: ModelDescription, settings: DecodeSettings) -> SearchConfig:
    """Return the search for `model`. If its span head ranks, the default is a narrow search, and `fast` skips it."""
    if not model.has_decoder:
        _check_span_model(model, settings)
        return replace(settings.search_config, beam_count=0, is_fast=True)
    if settings.needs_search or not model.has_span_head:
        return settings.search_config
    beam_count = 0 if settings.fast else _parse_ranker_config(model).head.beams
    return replace(settings.search_config, beam_count=beam_count, is_fast=True)


def _check_span_model(model: ModelDescription, settings: DecodeSettings) -> None:
    directory = model.tokenizer.directory
    if not model.has_span_head:
        raise InputError(
            f"The model in {directory} is an encoder without a span head. Train one with `train --config span-model`."
        )
    if settings.needs_search:
        raise InputError(
            f"beams, paper, selection and the vote thresholds need a decoder, and the model in {directory} has none."
        )


def _parse_ranker_config(model: ModelDescription) -> RankerConfig:
    return validate_entries(RankerConfig, model.metadata.selection, "The model's corrkg.json")


def _create_ranker(config: RankerConfig, settings: DecodeSettings, beam_count: int, uses_span_head: bool) -> Ranker:
    if uses_span_head:
        # Votes have little weight beside the head's logits, so these regressions are valid for any beam width.
        return LogisticRanker(config.head.searched if beam_count else config.head.unsearched)
    has_explicit_thresholds = settings.present_votes or settings.absent_votes
    # Regressions over votes are valid only for the beam width that they were fitted with.
    if config.ranking and beam_count == config.beams and not has_explicit_thresholds:
        return LogisticRanker(config.ranking)
    scaled = config.scale_to(beam_count)
    present_votes = settings.present_votes or scaled.present_votes
    absent_votes = settings.absent_votes or scaled.absent_votes
    return VoteRanker(VoteThresholds(beam_count, present_votes, absent_votes))


def _choose_proposers(settings: DecodeSettings, uses_span_head: bool) -> list[proposers.Proposer]:
    steps: list[proposers.Proposer]
    if settings.paper:
        steps = [proposers.add_verbatim_beam_phrases, proposers.add_vocabulary_terms]
    elif uses_span_head:
        steps = [
            proposers.add_aligned_beam_phrases,
            proposers.add_scored_phrases,
            proposers.add_vocabulary_terms,
            proposers.add_names_and_list_items,
            proposers.attach_missing_scores,
            proposers.drop_fragments,
        ]
    else:
        steps = [proposers.add_aligned_beam_phrases, proposers.add_vocabulary_terms, proposers.add_names_and_list_items]
    return [*steps, proposers.drop_absent_phrases] if settings.present_only else steps


def _apply_ranker_thresholds(ranker: Ranker, ranking: Sequence[Candidate]) -> list[Candidate]:
    return ranker.apply_thresholds(ranking)


def _accept_voted_candidates(_ranker: Ranker, ranking: Sequence[Candidate]) -> list[Candidate]:
    return [candidate.with_score(candidate.score, passes_threshold=candidate.votes > 0) for candidate in ranking]
