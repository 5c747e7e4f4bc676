"""Extract keyphrases, or a corpus's terms, without labels or a model."""

import argparse
from pathlib import Path

from corrkg_jax.cli import arguments
from corrkg_jax.extraction.settings import ExtractSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_input_options(parser)
    arguments.add_output_options(parser)
    arguments.add_setting_options(parser, ExtractSettings, "method")
    parser.add_argument("--corpus", action="store_true", help="rank the terms of the entire collection")
    exclusive_group = parser.add_mutually_exclusive_group()
    exclusive_group.add_argument("--save", type=Path, metavar="DIR", help="save the extractor fitted to the input")
    exclusive_group.add_argument("--load", type=Path, metavar="DIR", help="apply a saved extractor")
    arguments.add_phrase_options(parser)
    scoring_names = "candidates", "min_words", "max_words", "min_count", "plain", "window"
    arguments.add_setting_options(parser.add_argument_group("candidates and scores"), ExtractSettings, *scoring_names)
    arguments.add_setting_options(parser.add_argument_group("KL methods"), ExtractSettings, "order", "epochs", "seed")


def run_command(options: argparse.Namespace) -> None:
    from corrkg_jax.cli.jobs import create_extraction_job
    from corrkg_jax.cli.output import write_job_output, write_term_output
    from corrkg_jax.extraction.extractor import KeyphraseExtractor
    from corrkg_jax.io.readers import log_input_summary
    from corrkg_jax.io.writers import PREDICTION_SUFFIXES, TERM_SUFFIXES, check_output_path
    from corrkg_jax.storage import check_directory_is_empty

    values = arguments.collect_setting_values(options, ExtractSettings)
    extractor = KeyphraseExtractor.load(options.load, **values) if options.load else KeyphraseExtractor(**values)
    if options.output:
        suffixes = TERM_SUFFIXES if options.corpus else PREDICTION_SUFFIXES
        check_output_path(options.output, arguments.list_protected_inputs(options), suffixes)
    if options.save:
        check_directory_is_empty(options.save)
    entries = list(log_input_summary(arguments.read_input_entries(options)))
    documents = [entry.document for entry in entries]
    if options.save:
        extractor.fit(documents).save(options.save)
    if options.corpus:
        write_term_output(options, extractor.terms(documents), len(documents))
    else:
        job = create_extraction_job(extractor, entries, [options.vocabulary, options.load])
        write_job_output(options, job, votes_column_name="Count")
