"""Logs a one-line summary of the input."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator

from corrkg_jax.io.records import InputEntry

logger = logging.getLogger(__name__)

_MAX_LOGGED_WARNINGS = 5
_MAX_LOGGED_COLUMNS = 12


def _format_summary(count_by_format: Counter[str], columns: list[tuple[str, str]], empty_abstract_count: int) -> str:
    document_count = count_by_format.total()
    noun = "document" if document_count == 1 else "documents"
    formats = (name if len(count_by_format) == 1 else f"{name} ({count:,})" for name, count in count_by_format.items())
    column_list = ", ".join(f"{role} from {name!r}" for role, name in columns[:_MAX_LOGGED_COLUMNS])
    column_clause = f", with {column_list}" if columns else ""
    return (
        f"Read {document_count:,} {noun} as {', '.join(formats)}{column_clause}; "
        f"{empty_abstract_count:,} with no abstract."
    )


def log_input_summary(entries: Iterable[InputEntry]) -> Iterator[InputEntry]:
    """Yield `entries` unchanged. After the last one, log their count, formats, columns and distinct warnings."""
    count_by_format: Counter[str] = Counter()
    # Both dicts are insertion-ordered sets.
    columns: dict[tuple[str, str], None] = {}
    warning_messages: dict[str, None] = {}
    empty_abstract_count = 0
    for entry in entries:
        if entry.format_name:
            count_by_format[entry.format_name] += 1
            empty_abstract_count += not entry.document.abstract.strip()
            columns |= dict.fromkeys(entry.columns)
            if len(warning_messages) <= _MAX_LOGGED_WARNINGS:
                warning_messages |= dict.fromkeys(entry.warnings)
        yield entry
    if count_by_format:
        logger.info(_format_summary(count_by_format, list(columns), empty_abstract_count))
    for message in list(warning_messages)[:_MAX_LOGGED_WARNINGS]:
        logger.warning(message)
    if len(warning_messages) > _MAX_LOGGED_WARNINGS:
        logger.warning("further warnings about the input are omitted.")
