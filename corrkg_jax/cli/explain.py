"""Write an HTML page that explains each document's keyphrases."""

import argparse
import logging
from itertools import islice
from pathlib import Path

from corrkg_jax.cli import arguments
from corrkg_jax.errors import InputError
from corrkg_jax.ranking.settings import DecodeSettings

logger = logging.getLogger(__name__)

_MAX_DOCUMENTS = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_input_options(parser)
    parser.add_argument("--output", required=True, type=Path, metavar="PAGE.html", help="the HTML file to write")
    arguments.add_phrase_options(parser)
    arguments.add_voting_options(parser)
    arguments.add_search_options(parser)


def run_command(options: argparse.Namespace) -> None:
    from corrkg_jax.io.readers import log_input_summary
    from corrkg_jax.io.writers import check_output_path
    from corrkg_jax.storage import write_file_atomically

    settings = DecodeSettings(**arguments.collect_setting_values(options, DecodeSettings))
    check_output_path(options.output, arguments.list_protected_inputs(options), (".html", ".htm"))
    entries = log_input_summary(arguments.read_input_entries(options))
    documents = [entry.document for entry in islice(entries, _MAX_DOCUMENTS + 1)]
    if len(documents) > _MAX_DOCUMENTS:
        raise InputError(f"A page can explain at most {_MAX_DOCUMENTS} documents, and the input has more.")

    from corrkg_jax.tools.explain.page import render_explanation_page  # Imports JAX, so it follows the checks.

    page_html = render_explanation_page(options.model, settings, documents)
    with write_file_atomically(options.output) as temporary_path:
        temporary_path.write_text(page_html, encoding="utf-8")
    logger.info(f"The page is {options.output}.")
