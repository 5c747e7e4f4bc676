"""Scores the runs of a system, and optionally tests their difference from the runs of a baseline."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from corrkg_jax.evaluation.gold import GoldStandard
from corrkg_jax.evaluation.metrics import Averaging, count_matches, summarize_counts
from corrkg_jax.evaluation.protocol import stem_document
from corrkg_jax.evaluation.statistics import aggregate_runs, run_paired_bootstrap

if TYPE_CHECKING:
    from corrkg_jax.evaluation.bertscore import BertScorer

PhraseLists = Sequence[Sequence[str]]
"""The predicted phrases of each document in one run."""


class ScoredRun(NamedTuple):
    phrase_lists: PhraseLists
    counts: np.ndarray
    """The result of `count_matches`."""
    summary: dict[str, Any]


def score_run(gold: GoldStandard, phrase_lists: PhraseLists, averaging: Averaging = "macro") -> ScoredRun:
    stemmed_documents = [
        stem_document(
            document.text, document.keyphrases or (), phrases, tokenized=gold.is_tokenized, stemmed_gold=gold.is_stemmed
        )
        for document, phrases in zip(gold.documents, phrase_lists, strict=True)
    ]
    counts = count_matches(stemmed_documents)
    return ScoredRun(phrase_lists, counts, summarize_counts(counts, averaging))


def load_bert_scorer() -> "BertScorer":
    from corrkg_jax.evaluation.bertscore import BertScorer  # The other metrics do not need JAX.

    return BertScorer()


def add_bertscores(scorer: "BertScorer", gold: GoldStandard, runs: Sequence[ScoredRun]) -> None:
    """Add "bertscore" to the summary of each of `runs`."""
    mean_scores = scorer.score_keyphrases(gold.documents, [run.phrase_lists for run in runs])
    for run, mean_score in zip(runs, mean_scores, strict=True):
        run.summary["bertscore"] = mean_score


def compare_systems(
    gold: GoldStandard,
    system: Sequence[PhraseLists],
    baseline: Sequence[PhraseLists],
    averaging: Averaging,
    with_bertscore: bool,
) -> dict[str, Any]:
    """Return the output of `corrkg evaluate --json` for the runs of `system` and of `baseline`, which may be empty."""
    system_runs = [score_run(gold, phrase_lists, averaging) for phrase_lists in system]
    baseline_runs = [score_run(gold, phrase_lists, averaging) for phrase_lists in baseline]
    if with_bertscore:
        add_bertscores(load_bert_scorer(), gold, system_runs + baseline_runs)
    scores = aggregate_runs([run.summary for run in system_runs])
    if baseline_runs:
        scores["against"] = aggregate_runs([run.summary for run in baseline_runs])
        scores["bootstrap"] = run_paired_bootstrap(
            [run.counts for run in system_runs], [run.counts for run in baseline_runs], averaging
        )
    return scores


def evaluate_files(
    gold: GoldStandard,
    prediction_paths: Sequence[Path],
    baseline_paths: Sequence[Path],
    averaging: Averaging,
    with_bertscore: bool,
) -> dict[str, Any]:
    """Return `compare_systems` for prediction files, each of which is one run."""
    system = [gold.read_predictions(path) for path in prediction_paths]
    baseline = [gold.read_predictions(path) for path in baseline_paths]
    return compare_systems(gold, system, baseline, averaging, with_bertscore)
