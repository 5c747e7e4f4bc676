"""The proposal stage. Each `Proposer` takes the candidates so far and returns the updated list.

Candidates come from the beams, the span head, the keyword classifier, the vocabulary and the text itself.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from corrkg_jax.freqfs import PhraseMatcher, count_votes
from corrkg_jax.preprocessing.document import PreprocessedDocument
from corrkg_jax.ranking.absent_phrases import AbsentPhraseFilter
from corrkg_jax.ranking.alignment import ModelLexicon, PhraseAligner, match_mentions
from corrkg_jax.ranking.candidate import Candidate
from corrkg_jax.ranking.fragments import remove_fragments
from corrkg_jax.ranking.scores import DocumentScores
from corrkg_jax.text.names import find_names_and_list_items
from corrkg_jax.text.noun_phrases import find_phrase_endings
from corrkg_jax.text.phrase_keys import make_phrase_key
from corrkg_jax.text.phrase_rules import choose_spelling, is_well_formed
from corrkg_jax.text.segmentation import segment_documents
from corrkg_jax.text.vocabulary import Vocabulary
from corrkg_jax.types import Beam, Span

_MAX_HEAD_CANDIDATES = 30
_MAX_KEYWORD_CANDIDATES = 12
_MAX_TEXT_CANDIDATES = 30


@dataclass(frozen=True)
class ProposalContext:
    """The inputs of the proposers for one document. `scores` is None if the span head has not been run."""

    document: PreprocessedDocument
    beams: Sequence[Beam]
    scores: DocumentScores | None
    vocabulary: Vocabulary
    lexicon: ModelLexicon
    phrase_separator: str

    @cached_property
    def absent_filter(self) -> AbsentPhraseFilter:
        return AbsentPhraseFilter(self.document)


Proposer = Callable[[ProposalContext, list[Candidate]], list[Candidate]]


def add_verbatim_beam_phrases(context: ProposalContext, candidates: list[Candidate]) -> list[Candidate]:
    """Add the beams' phrases as the model wrote them, matched by Porter stems as in the paper."""
    return candidates + _count_beam_votes(context)


def add_aligned_beam_phrases(context: ProposalContext, candidates: list[Candidate]) -> list[Candidate]:
    """Add the beams' present phrases in the document's spelling, and their correctly spelled absent phrases."""
    if not context.beams:
        return candidates
    aligner = PhraseAligner(context.document, context.absent_filter, context.lexicon, context.vocabulary)
    return candidates + _count_beam_votes(context, aligner.match_phrase)


def _count_beam_votes(context: ProposalContext, match_phrase: PhraseMatcher | None = None) -> list[Candidate]:
    voted_phrases = count_votes(
        context.beams, context.document.document, phrase_separator=context.phrase_separator, match_phrase=match_phrase
    )
    return [Candidate(text, spans, votes, best_beam_index=index) for text, spans, votes, index in voted_phrases]


def add_scored_phrases(context: ProposalContext, candidates: list[Candidate]) -> list[Candidate]:
    """Add the span head's best phrases with their logits, and the classifier's best absent keywords."""
    if context.scores is None:
        return candidates
    keywords = context.scores.keyword_log_probabilities
    # A present candidate is identified by its spans, and an absent one by its phrase key.
    candidate_by_key: dict[Hashable, Candidate] = {
        candidate.spans or make_phrase_key(candidate.text): candidate
        for candidate in _restrict_new_words(context, candidates, keywords)
    }
    for scored in islice(_iterate_head_candidates(context.document, context.scores), _MAX_HEAD_CANDIDATES):
        existing = candidate_by_key.setdefault(scored.spans, scored)
        if existing.head_logit is None:
            existing.head_logit = scored.head_logit
    phrase_index = context.document.phrase_index
    absent_keywords = (text for text in keywords if not any(phrase_index.iterate_mentions(make_phrase_key(text), text)))
    for text in islice(filter(context.absent_filter.is_allowed, absent_keywords), _MAX_KEYWORD_CANDIDATES):
        candidate_by_key.setdefault(make_phrase_key(text), Candidate(text, (), keyword_log_probability=keywords[text]))
    return list(candidate_by_key.values())


def _restrict_new_words(
    context: ProposalContext, candidates: Sequence[Candidate], keywords: Iterable[str]
) -> Iterator[Candidate]:
    """If there are `keywords`, a beam may introduce new words only in a keyword or term, whose spelling is known."""
    keyword_by_key = {make_phrase_key(text): text for text in keywords} if candidates else {}
    for candidate in candidates:
        if candidate.is_present or not keyword_by_key:
            yield candidate
        elif keyword := keyword_by_key.get(make_phrase_key(candidate.text)):
            if context.absent_filter.is_allowed(keyword):
                yield replace(candidate, text=keyword)
        elif not context.absent_filter.find_new_words(candidate.text) or context.vocabulary.get_preferred_form(
            candidate.text
        ):
            yield candidate


def _iterate_head_candidates(document: PreprocessedDocument, scores: DocumentScores) -> Iterator[Candidate]:
    for (key, logit), text in zip(scores.logit_by_key.items(), scores.texts, strict=True):
        mentions = list(document.phrase_index.iterate_mentions(key, text))
        if match := match_mentions(document.phrase_index, text, mentions):
            # The logit does not apply if the phrase was replaced by an entity that contains it.
            is_same_phrase = match.spans[0] in [mention.span for mention in mentions]
            yield Candidate(match.text, match.spans, head_logit=logit if is_same_phrase else None)


def add_vocabulary_terms(context: ProposalContext, candidates: list[Candidate]) -> list[Candidate]:
    """Add the terms that occur in the document. A candidate that is a term gets the spans of the term's mentions."""
    vocabulary, text = context.vocabulary, context.document.document.text
    if not vocabulary:
        return candidates
    mentions_by_key = vocabulary.find_term_mentions(context.document.phrase_index)
    spans_by_key = {key: tuple(mention.span for mention in mentions) for key, mentions in mentions_by_key.items()}

    def replace_term_spans(candidate: Candidate) -> Candidate:
        if not vocabulary.get_preferred_form(candidate.text) or not (key := make_phrase_key(candidate.text)):
            return candidate
        # By Porter stems alone, "universities" would be present in a text about the universe.
        has_exact_mention = any(make_phrase_key(text[start:end]) == key for start, end in candidate.spans)
        return replace(candidate, spans=spans_by_key.get(key, candidate.spans if has_exact_mention else ()))

    return _append_phrases(map(replace_term_spans, candidates), text, spans_by_key.values(), is_term=True)


def add_names_and_list_items(context: ProposalContext, candidates: list[Candidate]) -> list[Candidate]:
    """Add the document's names and list items. If no candidate is present, add its content words too."""
    document = context.document
    if document.is_non_english:
        return candidates
    existing_spans = {span for candidate in candidates for span in candidate.spans}
    if existing_spans:
        phrases = document.run_analysis(find_names_and_list_items)
    else:
        (phrases,) = find_names_and_list_items(segment_documents([document.normalized]), with_content_words=True)
    new_phrases = filter(existing_spans.isdisjoint, phrases)
    extended = _append_phrases(candidates, document.document.text, new_phrases, is_term=False)
    return extended[: len(candidates) + _MAX_TEXT_CANDIDATES]


def _append_phrases(
    candidates: Iterable[Candidate], text: str, phrases: Iterable[tuple[Span, ...]], is_term: bool
) -> list[Candidate]:
    """Append those of `phrases` that are not yet candidates: the most frequent first, then the earliest."""
    extended = list(candidates)
    index_by_spans = {candidate.spans: index for index, candidate in enumerate(extended)}
    for spans in sorted(phrases, key=lambda spans: (-len(spans), spans[0][0], -spans[0][1])):
        if (index := index_by_spans.get(spans)) is not None:
            extended[index].is_term = is_term
            continue
        spelling = choose_spelling([text[start:end] for start, end in spans])
        if is_term or is_well_formed(spelling):
            extended.append(Candidate(spelling, spans, is_term=is_term))
    return extended


def attach_missing_scores(context: ProposalContext, candidates: list[Candidate]) -> list[Candidate]:
    """Look up, by phrase key, each candidate's score from the scorers that did not propose it."""
    if context.scores is None:
        return candidates
    keywords = context.scores.keyword_log_probabilities
    log_probability_by_key = {make_phrase_key(text): value for text, value in reversed(keywords.items())}
    for candidate in candidates:
        key = make_phrase_key(candidate.text)
        candidate.keyword_log_probability = log_probability_by_key.get(key)
        if candidate.head_logit is None:
            candidate.head_logit = context.scores.logit_by_key.get(key)
    return candidates


def drop_fragments(context: ProposalContext, candidates: list[Candidate]) -> list[Candidate]:
    """Apply the rules of `ranking.fragments`, which need the scores."""
    if context.scores is None:
        return candidates
    return remove_fragments(candidates, context.document.run_analysis(find_phrase_endings))


def drop_absent_phrases(_context: ProposalContext, candidates: list[Candidate]) -> list[Candidate]:
    return [candidate for candidate in candidates if candidate.is_present]
