"""Scores the outputs of the systems in `grid`, and formats the scores as the paper's five tables."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from corrkg_jax.evaluation.comparison import add_bertscores, load_bert_scorer, score_run
from corrkg_jax.evaluation.gold import GoldStandard
from corrkg_jax.evaluation.statistics import aggregate_runs, run_paired_bootstrap

_MAIN_SYSTEMS = ("BART, greedy", "BART, beams", "without transport", "CorrKG")
"""The rows of Tables 1 to 4."""
_REPORTED_KINDS = ("present", "absent")
_F1_METRICS = ("f1@5", "f1@m")

Results = dict[str, dict[str, Any]]
"""Scores by test set and system: the contents of results.json."""


class Table(NamedTuple):
    title: str
    column_names: list[str]
    rows: list[list[str]]


def score_systems(
    gold_by_test_set: Mapping[str, GoldStandard],
    output_paths: Mapping[str, Mapping[str, Sequence[Path]]],
    with_bertscore: bool,
) -> Results:
    """Average the scores of `output_paths[test_set][system]` over seeds, and test each system against CorrKG."""
    bert_scorer = load_bert_scorer() if with_bertscore else None
    results: Results = {}
    for test_set, gold in gold_by_test_set.items():
        runs_by_system = {
            system: [score_run(gold, gold.read_predictions(path)) for path in paths]
            for system, paths in output_paths[test_set].items()
        }
        if bert_scorer:
            add_bertscores(bert_scorer, gold, [run for system in _MAIN_SYSTEMS for run in runs_by_system[system]])
        corrkg_counts = [run.counts for run in runs_by_system["CorrKG"]]
        results[test_set] = {}
        for system, runs in runs_by_system.items():
            scores = aggregate_runs([run.summary for run in runs])
            scores["against_corrkg"] = run_paired_bootstrap([run.counts for run in runs], corrkg_counts)
            results[test_set][system] = scores
    return results


def _format_score(scores: dict[str, Any], kind: str, metric: str) -> str:
    deviation = f" +-{scores['deviation'][kind][metric]:.3f}" if "deviation" in scores else ""
    return f"{scores[kind][metric]:.3f}{deviation}"


def _build_f1_table(results: Results, kind: str, table_number: int) -> Table:
    columns = list(product(results, _F1_METRICS))
    rows = [
        [system, *(_format_score(results[test_set][system], kind, metric) for test_set, metric in columns)]
        for system in _MAIN_SYSTEMS
    ]
    column_names = [f"{test_set} {metric.upper()}" for test_set, metric in columns]
    return Table(f"Table {table_number}: {kind} keyphrases", ["", *column_names], rows)


def _build_phrase_count_table(results: Results) -> Table:
    columns = list(product(results, _REPORTED_KINDS))

    def format_counts(system: str, count_name: str) -> list[str]:
        return [f"{results[test_set][system][kind][count_name]:.2f}" for test_set, kind in columns]

    rows = [["Oracle", *format_counts("CorrKG", "gold_count")]]
    rows += [[system, *format_counts(system, "predicted_count")] for system in _MAIN_SYSTEMS]
    return Table("Table 3: phrases per document", ["", *(f"{test_set} {kind}" for test_set, kind in columns)], rows)


def _build_bertscore_table(results: Results) -> Table:
    rows = [
        [system, *(f"{results[test_set][system]['bertscore']:.3f}" for test_set in results)] for system in _MAIN_SYSTEMS
    ]
    return Table("Table 4: BERTScore", ["", *results], rows)


def _build_ablation_table(test_set: str, scores_by_system: dict[str, Any]) -> Table:
    columns = list(product(_REPORTED_KINDS, _F1_METRICS))
    rows = []
    for system, scores in scores_by_system.items():
        if system != "BART, greedy":
            p_value = scores["against_corrkg"]["present"]["f1@m"]["p"]
            rows.append([system, *(_format_score(scores, kind, metric) for kind, metric in columns), f"{p_value:.3f}"])
    column_names = ["", *(f"{kind} {metric.upper()}" for kind, metric in columns), "p"]
    return Table(f"Table 5: ablations on {test_set}; p is for present F1@M against CorrKG", column_names, rows)


def build_tables(results: Results) -> Iterator[Table]:
    """Yield Tables 1 to 3, Table 4 if `results` has BERTScores, and one Table 5 for each test set."""
    yield _build_f1_table(results, "present", table_number=1)
    yield _build_f1_table(results, "absent", table_number=2)
    yield _build_phrase_count_table(results)
    if all("bertscore" in scores_by_system["CorrKG"] for scores_by_system in results.values()):
        yield _build_bertscore_table(results)
    for test_set, scores_by_system in results.items():
        yield _build_ablation_table(test_set, scores_by_system)
