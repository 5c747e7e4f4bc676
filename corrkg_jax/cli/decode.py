"""Generate keyphrases for documents."""

import argparse
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from corrkg_jax.cli import arguments
from corrkg_jax.ranking.settings import DecodeSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_input_options(parser)
    arguments.add_output_options(parser)
    exclusive_group = parser.add_mutually_exclusive_group()
    exclusive_group.add_argument("--corpus", action="store_true", help="rank the terms of the entire collection")
    exclusive_group.add_argument("--hypotheses", action="store_true", help="add the decoded beams to each record")
    parser.add_argument("--reuse", type=Path, metavar="FILE", help="rank the beams of an earlier --hypotheses output")
    arguments.add_phrase_options(parser)
    arguments.add_voting_options(parser)
    arguments.add_search_options(parser, "workers")


def run_command(options: argparse.Namespace) -> None:
    from corrkg_jax.cli.console import use_console_progress
    from corrkg_jax.cli.jobs import create_decoding_job
    from corrkg_jax.cli.output import should_print_tables, write_job_output, write_term_output
    from corrkg_jax.io.writers import JSON_SUFFIXES, PREDICTION_SUFFIXES, TERM_SUFFIXES, check_output_path
    from corrkg_jax.ranking.corpus_terms import rank_record_terms

    settings = DecodeSettings(**arguments.collect_setting_values(options, DecodeSettings))
    if options.output:
        suffixes = JSON_SUFFIXES if options.hypotheses else TERM_SUFFIXES if options.corpus else PREDICTION_SUFFIXES
        check_output_path(options.output, arguments.list_protected_inputs(options), suffixes)
    # With --corpus, `top` limits the terms instead of each document's phrases.
    document_settings = settings.model_copy(update={"top": None}) if options.corpus else settings
    read_input = partial(arguments.read_input_entries, options)
    job = create_decoding_job(options.model, document_settings, read_input, options.reuse, options.hypotheses)
    if options.corpus:
        with (
            job.run_resumably(options.output)
            if options.output
            else nullcontext(job.compute_records(job.read_documents()))
        ) as records:
            write_term_output(options, rank_record_terms(records, settings.top), job.layout.document_count)
    else:
        # A live progress bar would overwrite the tables that are printed during decoding.
        with use_console_progress(is_live=bool(options.output) or not should_print_tables(options)):
            write_job_output(options, job, votes_column_name="Votes")
