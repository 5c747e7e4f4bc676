"""Fit a model's phrase ranking and thresholds to labelled documents."""

import argparse
import json
import logging
from pathlib import Path
from typing import Any

from corrkg_jax.cli import arguments
from corrkg_jax.ranking.settings import DecodeSettings

logger = logging.getLogger(__name__)

_TABLE_METRICS = (("present", "f1@5"), ("present", "f1@m"), ("absent", "f1@5"), ("absent", "f1@m"), ("all", "f1@m"))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_option = parser.add_argument
    add_option("--gold", required=True, nargs="+", metavar="FILE", help="labelled documents not used in training")
    add_option("--output", required=True, type=Path, metavar="DIR", help="a new model directory")
    add_option("--reuse", type=Path, metavar="FILE", help="the output of `decode --hypotheses` for the gold documents")
    arguments.add_table_option(parser)
    arguments.add_read_options(parser, labelled=True)
    arguments.add_search_options(parser)


def _print_scores(scores_by_method: dict[str, Any]) -> None:
    from corrkg_jax.cli.console import print_table

    column_names = [f"{kind} {metric.upper()}" for kind, metric in _TABLE_METRICS]
    rows = [
        [method, *(f"{scores[kind][metric]:.3f}" for kind, metric in _TABLE_METRICS)]
        for method, scores in scores_by_method.items()
    ]
    print_table(f"Cross-validated on {scores_by_method['before']['documents']:,} documents", ["", *column_names], rows)


def run_command(options: argparse.Namespace) -> None:
    from corrkg_jax.calibration.api import PLOT_FILE_NAME, calibrate_model
    from corrkg_jax.cli.output import should_print_tables
    from corrkg_jax.io.readers import read_documents
    from corrkg_jax.storage import check_directory_is_empty

    settings = DecodeSettings(**arguments.collect_setting_values(options, DecodeSettings))
    check_directory_is_empty(options.output)
    read_options = arguments.build_read_options(options)
    documents = list(read_documents(options.gold, read_options, labelled=True, log_summary=True))
    result = calibrate_model(options.model, settings, documents, options.output, options.reuse)

    if should_print_tables(options):
        _print_scores(result.scores)
    else:
        print(json.dumps(result.report))
    if result.selected_method == "logistic":
        selection = "the logistic ranking"
    else:
        selection = f"{result.ranker_config.present_votes} and {result.ranker_config.absent_votes} votes"
    logger.info(
        f"Kept {selection}. Use it with --model {options.output}; the plot is {options.output / PLOT_FILE_NAME}."
    )
