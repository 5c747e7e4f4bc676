"""The readers must restore the process-wide settings that they override."""

import csv
import logging

from corrkg_jax import read_documents


def get_global_settings():
    return csv.field_size_limit(), logging.getLogger("pylatexenc").level


def test_read_documents_reads_keyphrases_and_restores_global_settings(tmp_path):
    expected_settings = get_global_settings()
    csv_path, bibtex_path = tmp_path / "a.csv", tmp_path / "a.bib"
    csv_path.write_text(f"abstract,keywords\n{'long ' * 50_000},oak; dune\n")
    bibtex_path.write_text('@article{a, title = {Sch{\\"o}n $\\alpha$ dunes}}')

    documents = list(read_documents([csv_path, bibtex_path]))

    assert [document.keyphrases for document in documents] == [("oak", "dune"), ()]
    assert get_global_settings() == expected_settings
