"""Writes a command's results to `--output`, or to standard output as tables or JSON Lines."""

import argparse
import logging
import sys
from collections.abc import Iterable, Sequence
from itertools import tee
from textwrap import shorten

from corrkg_jax.cli.console import print_table
from corrkg_jax.cli.jobs import PredictionJob
from corrkg_jax.io.records import OutputRecord
from corrkg_jax.io.writers import format_json_line, serialize_phrase, write_terms
from corrkg_jax.types import Document, Term

logger = logging.getLogger(__name__)

_MAX_HEADING_CHARACTERS = 70


def should_print_tables(options: argparse.Namespace) -> bool:
    return options.table or sys.stdout.isatty()


def _print_json_lines(records: Iterable[OutputRecord]) -> None:
    for record in records:
        sys.stdout.buffer.write(format_json_line(record).encode())
        sys.stdout.flush()


def _format_phrase_row(phrase: OutputRecord, indent: str = "") -> list[str]:
    return [indent + phrase["text"], f"{phrase['score']:.3g}", str(phrase["votes"])]


def _print_prediction(document: Document, record: OutputRecord, votes_column_name: str) -> None:
    excerpt = shorten(document.title or document.abstract[:200], _MAX_HEADING_CHARACTERS, placeholder=" ...")
    heading = f"{document.id}: {excerpt}"
    rows = [_format_phrase_row(phrase) for phrase in record["keyphrases"] if phrase["present"]]
    if absent_rows := [_format_phrase_row(phrase, "  ") for phrase in record["keyphrases"] if not phrase["present"]]:
        rows += [["", "", ""], ["Suggested, not in the text:", "", ""], *absent_rows]
    print_table(heading, ["Keyphrase", "Score", votes_column_name], rows)
    if "hypotheses" in record:
        print_table(heading, ["Hypothesis"], [[text.strip()] for text in record["hypotheses"]])


def write_job_output(options: argparse.Namespace, job: PredictionJob, votes_column_name: str) -> None:
    """Run `job` and write its records. `votes_column_name` is the table header of each phrase's `votes`."""
    if options.output:
        job.write_output(options.output)
    elif should_print_tables(options):
        documents, documents_copy = tee(job.read_documents())
        for record, document in zip(job.compute_records(documents), documents_copy, strict=True):
            _print_prediction(document, record, votes_column_name)
    else:
        _print_json_lines(job.compute_records(job.read_documents()))


def write_term_output(options: argparse.Namespace, terms: Sequence[Term], document_count: int) -> None:
    if not terms:
        logger.info(
            "No phrase is common enough among these documents to be a term. Omit --corpus for per-document phrases."
        )
    if options.output:
        write_terms(options.output, list(map(serialize_phrase, terms)))
    elif should_print_tables(options):
        rows = [[term.text, f"{term.score:.4g}", f"{term.count:,}", f"{term.documents:,}"] for term in terms]
        print_table(f"Terms of {document_count:,} documents", ["Term", "Score", "Count", "Documents"], rows)
    else:
        _print_json_lines(map(serialize_phrase, terms))
