"""Score predicted keyphrases against gold keyphrases."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from corrkg_jax.cli import arguments

_METRIC_BY_COLUMN = {
    "P@5": "precision@5",
    "R@5": "recall@5",
    "F1@5": "f1@5",
    "P@M": "precision@m",
    "R@M": "recall@m",
    "F1@M": "f1@m",
    "Predicted": "predicted_count",
    "Gold": "gold_count",
}
_AVERAGING_CHOICES = ("macro", "skip-empty", "mean-f1", "micro")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_option = parser.add_argument
    file_list: dict[str, Any] = {"type": Path, "nargs": "+", "action": "extend", "metavar": "FILE"}
    add_option("--gold", required=True, metavar="FILE", help="labelled documents")
    add_option("--predictions", required=True, help="the output of `decode` or `extract`; one per run", **file_list)
    add_option("--against", help="a baseline's predictions, for a paired bootstrap test", **file_list)
    add_option("--source", type=Path, metavar="FILE", help="tokenized texts, line-aligned with the gold keyphrases")
    add_option("--stemmed-gold", action="store_true", help="the gold keyphrases are already stemmed, as in SemEval")
    add_option("--averaging", default="macro", choices=_AVERAGING_CHOICES, help="default: macro")
    add_option("--bertscore", action="store_true", help="add the BERTScore between each document and its phrases")
    add_option("--json", action="store_true", help="print JSON even in a terminal")
    arguments.add_read_options(parser, labelled=True)


def _format_metrics_row(label: str, metrics: dict[str, float]) -> list[str]:
    """Format rates with 3 decimals and mean counts with 2."""
    return [label, *(f"{metrics[name]:.{3 if '@' in name else 2}f}" for name in _METRIC_BY_COLUMN.values())]


def _format_bootstrap_row(label: str, result: dict[str, float]) -> list[str]:
    interval = f"{result['low']:+.3f} to {result['high']:+.3f}"
    return [label, f"{result['difference']:+.3f}", interval, f"{result['p']:.4f}"]


def _print_scores(title: str, scores: dict[str, Any]) -> None:
    from corrkg_jax.cli.console import print_table
    from corrkg_jax.evaluation.metrics import PHRASE_KINDS

    rows = []
    for kind in PHRASE_KINDS:
        rows.append(_format_metrics_row(kind, scores[kind]))
        if "runs" in scores:
            rows.append(_format_metrics_row("  +-", scores["deviation"][kind]))
    if "runs" in scores:
        title += f", mean and deviation of {scores['runs']} runs"
    if "bertscore" in scores:
        title += f", BERTScore {scores['bertscore']:.3f}"
    print_table(title, ["", *_METRIC_BY_COLUMN], rows)
    if "against" in scores:
        _print_scores("Against", scores["against"])
        bootstrap_rows = [
            _format_bootstrap_row(f"{kind} {metric.upper()}", result)
            for kind in PHRASE_KINDS
            for metric, result in scores["bootstrap"][kind].items()
        ]
        print_table("Paired bootstrap", ["", "Difference", "95% interval", "p"], bootstrap_rows)


def run_command(options: argparse.Namespace) -> None:
    from corrkg_jax.evaluation.comparison import evaluate_files
    from corrkg_jax.evaluation.gold import read_gold

    read_options = arguments.build_read_options(options)
    gold = read_gold(options.gold, options.source, is_stemmed=options.stemmed_gold, options=read_options)
    scores = evaluate_files(gold, options.predictions, options.against or (), options.averaging, options.bertscore)
    if options.json or not sys.stdout.isatty():
        print(json.dumps(scores))
    else:
        _print_scores(f"{scores['documents']} documents", scores)
