"""Train the paper's variants with several seeds, decode the test sets, and print its Tables 1 to 5."""

import argparse
import json
from pathlib import Path

from corrkg_jax.cli import arguments
from corrkg_jax.errors import InputError

_DEFAULT_TEST_SETS = {
    "Inspec": "hf://datasets/taln-ls2n/inspec/test",
    "NUS": "hf://datasets/memray/nus/test",
    "SemEval": "hf://datasets/memray/semeval/test",
    "KP20k": "hf://datasets/taln-ls2n/kp20k/test",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_option = parser.add_argument
    add_option("--config", default=Path("paper"), type=Path, metavar="FILE", help="the training config; default: paper")
    add_option("overrides", nargs="*", metavar="section.key=value", help="overrides a setting in every run")
    add_option("--test", action="append", metavar="NAME=FILE", help="a test set; repeatable; default: the paper's four")
    add_option("--seeds", type=int, default=3, metavar="N", help="the number of runs per variant; default: 3")
    add_option("--beams", type=int, default=50, metavar="N", help="the beam width; default: 50")
    add_option("--no-bertscore", action="store_true", help="omit Table 4, which downloads BERT")
    arguments.add_table_option(parser)


def run_command(options: argparse.Namespace) -> None:
    from corrkg_jax.cli.console import print_table
    from corrkg_jax.cli.jobs import decode_file
    from corrkg_jax.cli.output import should_print_tables
    from corrkg_jax.tools.reproduce.grid import ExperimentGrid
    from corrkg_jax.tools.reproduce.tables import build_tables

    assignments = (argument.partition("=") for argument in options.test or ())
    test_sets = {name: input_name for name, _, input_name in assignments} or _DEFAULT_TEST_SETS
    if not all(test_sets.values()) or options.seeds < 1:
        raise InputError("Each --test should have the form NAME=FILE, and --seeds should be at least 1.")
    grid = ExperimentGrid(options.config, options.overrides, test_sets, options.seeds, options.beams)
    results = grid.run(decode_file, with_bertscore=not options.no_bertscore)
    if should_print_tables(options):
        for table in build_tables(results):
            print_table(*table)
    else:
        print(json.dumps(results))
