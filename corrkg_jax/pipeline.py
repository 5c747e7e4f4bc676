"""The path from a document and the model's outputs to its keyphrases.

    preprocess   a document -> its normalized text, its words and its windows        (`preprocessing`)
    propose      beams, model scores, vocabulary and text -> a table of candidates   (`ranking.proposers`)
    rank         the table -> scored and sorted candidates                           (`ranking.rankers`)
    select       the ranking -> the output list                                      (`ranking.selection`)

Decoding, revoting on saved beams, calibration, explanations and validation all use these stages. None needs the
model's weights: `generator` runs the model between the first two. `ranking.stages` chooses their implementations.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from corrkg_jax.errors import InputError
from corrkg_jax.io.vocabularies import load_vocabulary
from corrkg_jax.models.checkpoint.metadata import ModelDescription
from corrkg_jax.preprocessing.document import PreprocessedDocument, share_analyses
from corrkg_jax.ranking.alignment import ModelLexicon
from corrkg_jax.ranking.candidate import Candidate
from corrkg_jax.ranking.proposers import ProposalContext
from corrkg_jax.ranking.rankers import Ranker
from corrkg_jax.ranking.scores import DocumentScores
from corrkg_jax.ranking.selection import convert_to_keyphrases
from corrkg_jax.ranking.settings import DecodeSettings
from corrkg_jax.ranking.stages import build_stages
from corrkg_jax.ranking.table import CandidateTable
from corrkg_jax.ranking.word_lists import WordLists
from corrkg_jax.text.model_format import TextFormat
from corrkg_jax.text.vocabulary import Vocabulary
from corrkg_jax.types import Beam, Document, Evidence, Prediction


class Pipeline:
    """The four stages for one `model` and its `settings`. `vocabulary` is that of `settings`, if already loaded."""

    def __init__(self, model: ModelDescription, settings: DecodeSettings, vocabulary: Vocabulary | None = None) -> None:
        position_count = model.config.max_position_embeddings
        if (settings.max_source_tokens or 0) > position_count:
            raise InputError(f"max_source_tokens can be at most {position_count} for this model.")
        self.settings = settings
        self.tokenizer = model.tokenizer
        self.text_format = TextFormat.from_entries(model.metadata.text_format)
        self._stages = stages = build_stages(model, settings)
        self.ranker = stages.ranker
        self.ranker_config = stages.ranker_config
        self.search_config = stages.search_config
        self.beam_count = stages.search_config.beam_count
        self.uses_span_head = stages.uses_span_head
        # `model` may hold weights, which this object must not keep in memory.
        self._model = ModelDescription(model.config, model.tokenizer, model.metadata, stages.uses_span_head)
        self._lexicon = ModelLexicon(self._model)
        if vocabulary is None:
            vocabulary = Vocabulary(load_vocabulary(settings.vocabulary, settings.vocabulary_language))
        self._word_lists = WordLists(settings, vocabulary)

    def validate_call_options(self, options: dict[str, Any]) -> dict[str, Any]:
        """Return one call's `options` as the settings store them, or raise `InputError` if one is invalid."""
        settings = self.settings.with_call_options(options, self._stages.call_option_names)
        return {name: getattr(settings, name) for name in options}

    def with_call_options(self, options: dict[str, Any]) -> "Pipeline":
        """Return a pipeline that selects from the same search with one call's `options`."""
        settings = self.settings.with_call_options(options, self._stages.call_option_names)
        return Pipeline(self._model, settings, self._word_lists.vocabulary)

    def warm_up(self) -> None:
        """Load the lexicons or the stemmer of `propose`. The generator calls this while the devices are busy."""
        self._stages.load_resources()

    def preprocess(self, document: Document) -> PreprocessedDocument:
        stages = self._stages
        return stages.preprocess(document, self.tokenizer, self.text_format, stages.max_source_tokens)

    def preprocess_batch(self, documents: Iterable[Document]) -> list[PreprocessedDocument]:
        """Preprocess `documents`, so that each later analysis of their texts runs once for all of them."""
        preprocessed_documents = list(map(self.preprocess, documents))
        share_analyses(preprocessed_documents)
        return preprocessed_documents

    def propose(
        self, document: PreprocessedDocument, beams: Sequence[Beam], scores: DocumentScores | None = None
    ) -> CandidateTable:
        """Return all candidates of `document`: those of `beams` in beam order, and then the others."""
        context = ProposalContext(
            document, beams, scores, self._word_lists.vocabulary, self._lexicon, self.text_format.phrase_separator
        )
        candidates: list[Candidate] = []
        for proposer in self._stages.proposers:
            candidates = proposer(context, candidates)
        return CandidateTable(document, candidates, max(self.beam_count, 1))

    def rank(self, table: CandidateTable, ranker: Ranker | None = None) -> list[Candidate]:
        """Score and order the candidates, and apply the user's word lists. `ranker` replaces the pipeline's."""
        scored_candidates = (ranker or self.ranker).score_candidates(table)
        return list(self._word_lists.filter_candidates(self._stages.order_candidates(scored_candidates)))

    def select(
        self, document: PreprocessedDocument, ranking: Sequence[Candidate], ranker: Ranker | None = None
    ) -> list[Candidate]:
        """Choose the output list. `ranker` may differ from the one that scored `ranking` in its thresholds only."""
        stages, ranker = self._stages, ranker or self.ranker
        limits = stages.length_policy.compute_limits(document, ranking, ranker)
        return stages.select_candidates(stages.apply_thresholds(ranker, ranking), document.document.text, limits)

    def predict(
        self, document: PreprocessedDocument, beams: Sequence[Beam], scores: DocumentScores | None = None
    ) -> Prediction:
        """Run the last three stages, and return the output record of `document`."""
        ranking = self.rank(self.propose(document, beams, scores))
        keyphrases = convert_to_keyphrases(self.select(document, ranking), document.normalized)
        evidence = scores.to_evidence() if scores else None
        return Prediction(document.document.id, keyphrases, document.warnings, tuple(beams), evidence)

    def revote(self, document: Document, beams: Sequence[Beam], evidence: Evidence | None = None) -> Prediction:
        """Run all four stages on the `beams` and `evidence` of an earlier prediction for `document`."""
        preprocessed = self.preprocess(document)
        scores = DocumentScores.from_evidence(evidence, preprocessed) if evidence else None
        return self.predict(preprocessed, beams, scores)
