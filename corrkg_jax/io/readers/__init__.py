"""Readers, one module per format family. `documents` is the entry point, and `formats` chooses the reader."""

from corrkg_jax.io.readers.corpora import find_label_file
from corrkg_jax.io.readers.documents import read_documents, read_entries
from corrkg_jax.io.readers.formats import detect_format
from corrkg_jax.io.readers.paths import compute_input_digest, list_input_files
from corrkg_jax.io.readers.summary import log_input_summary

__all__ = [
    "compute_input_digest",
    "detect_format",
    "find_label_file",
    "list_input_files",
    "log_input_summary",
    "read_documents",
    "read_entries",
]
