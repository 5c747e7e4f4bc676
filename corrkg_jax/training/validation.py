"""Validation F1: the model decodes labelled documents exactly as `corrkg decode` would."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from corrkg_jax.evaluation.api import evaluate_keyphrases
from corrkg_jax.generator import KeyphraseGenerator
from corrkg_jax.models.checkpoint.bundle import ModelBundle
from corrkg_jax.ranking.settings import DEFAULT_MAX_NEW_TOKENS, DecodeSettings
from corrkg_jax.training.config import TrainingConfig
from corrkg_jax.training.data.splits import DataSplits


class ValidationEvaluator:
    """Scores a model on the first `validation.f1_documents` documents of `data.valid`."""

    def __init__(self, config: TrainingConfig) -> None:
        self._config = config
        documents = islice(DataSplits(config.data).read_valid(), config.validation.f1_documents)
        # evaluate_keyphrases rejects keyphrases=None, which a record of a labelled file can have.
        self._documents = [replace(document, keyphrases=document.keyphrases or ()) for document in documents]

    def compute_f1_scores(self, bundle: ModelBundle, should_stop: Callable[[], bool]) -> dict[str, float]:
        """Return F1@5 and F1@M of present and absent phrases, or no scores if `should_stop` returns True meanwhile."""
        if not self._documents:
            return {}
        settings = DecodeSettings(
            beams=self._config.validation.beams,
            paper=not self._config.data.normalise,
            dtype=self._config.model.dtype,
            max_new_tokens=min(DEFAULT_MAX_NEW_TOKENS, bundle.config.max_position_embeddings),
        )
        keyphrases_by_index = {}
        for index, prediction in KeyphraseGenerator(bundle, settings).predict_unordered(self._documents):
            if should_stop():
                return {}
            keyphrases_by_index[index] = prediction.keyphrases
        predictions = [keyphrases_by_index[index] for index in range(len(self._documents))]
        scores = evaluate_keyphrases(self._documents, predictions)
        return {f"{kind}_{name}": scores[kind][name] for kind in ("present", "absent") for name in ("f1@5", "f1@m")}
