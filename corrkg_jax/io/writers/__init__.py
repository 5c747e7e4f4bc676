"""Writers, one module per format family. `files` is the entry point, and chooses the writer by the file's extension."""

from corrkg_jax.io.writers.files import (
    JSON_SUFFIXES,
    PREDICTION_SUFFIXES,
    TERM_SUFFIXES,
    check_output_path,
    write_predictions,
    write_terms,
)
from corrkg_jax.io.writers.json_records import format_json_line, serialize_phrase, serialize_prediction
from corrkg_jax.io.writers.tables import TableLayout

__all__ = [
    "JSON_SUFFIXES",
    "PREDICTION_SUFFIXES",
    "TERM_SUFFIXES",
    "TableLayout",
    "check_output_path",
    "format_json_line",
    "serialize_phrase",
    "serialize_prediction",
    "write_predictions",
    "write_terms",
]
