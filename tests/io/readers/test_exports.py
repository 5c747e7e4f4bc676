"""The tagged and XML exports of bibliographic databases."""

import re
import tracemalloc

import pytest
from Bio import Medline
from sample_files import (
    EXPORT_DOCUMENT,
    EXPORT_TEMPLATE_BY_NAME,
    RECORD_COUNT_BY_REAL_EXPORT,
    write_and_read,
    write_export,
)

from corrkg_jax import InputError, ReadOptions, read_documents


@pytest.mark.parametrize("file_name", ["a.ciw", "a.nbib", "a.enw", "a.ris"])
def test_tags_with_en_dashes_and_nonbreaking_spaces_are_parsed(tmp_path, file_name):
    text = write_export(tmp_path, file_name, record_count=2).read_text()
    typeset_text = text.replace("- ", "\u2013 ").replace(" ", "\xa0")
    documents = write_and_read(tmp_path / "pasted.txt", typeset_text, labelled=False)
    assert [document.text.split() for document in documents] == [EXPORT_DOCUMENT.text.split()] * 2


def measure_peak_bytes(directory, file_name, record_count):
    documents = read_documents(write_export(directory, file_name, record_count), ReadOptions(encoding="utf-8"))
    tracemalloc.start()
    try:
        assert sum(1 for _ in documents) == record_count
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.slow
@pytest.mark.parametrize("file_name", [name for name in EXPORT_TEMPLATE_BY_NAME if name != "a.bib"])
def test_peak_memory_is_independent_of_record_count(tmp_path, file_name):
    baseline_bytes = measure_peak_bytes(tmp_path, file_name, 300)
    assert measure_peak_bytes(tmp_path, file_name, 2500) < baseline_bytes + 400_000


@pytest.mark.parametrize(
    ("file_name", "content", "message"),
    [
        ("a.ris", "TY  - JOUR\nER  - \nTI  - Lost\nER  - \n", "line 3 is outside any record"),
        ("a.ciw", "PT J\nTI Cut off", "no ER line"),
        ("a.xml", '<!DOCTYPE xml [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><xml>&b;</xml>', "entities"),
        ("a.xml", '<!DOCTYPE xml [<!ATTLIST record a CDATA "aa">]><xml><record/></xml>', "default attributes"),
        ("a.xml", "<xml>" + "<a>" * 300, "deeply nested"),
        ("a.xml", "<xml><record>", "not valid XML"),
        ("a.xml", "<html></html>", "<html>"),
    ],
)
def test_malformed_export_raises_input_error(tmp_path, file_name, content, message):
    with pytest.raises(InputError, match=message):
        write_and_read(tmp_path / file_name, content, labelled=False)


@pytest.mark.parametrize(("file_name", "expected_count"), RECORD_COUNT_BY_REAL_EXPORT.items())
def test_real_export_yields_complete_records(shared_directory, file_name, expected_count):
    documents = list(read_documents(shared_directory / "data/exports" / file_name))
    assert len(documents) == expected_count
    assert len({document.id for document in documents}) == expected_count
    for document in documents:
        if file_name != "endnote.enw":
            assert document.title
            assert document.abstract != "NA"
        if file_name.startswith(("wos", "scopus-")):
            assert re.match("[A-Z]+:|2-s2.0", document.id)


@pytest.mark.parametrize("file_name", ["pubmed.txt", "pubmed.nbib"])
def test_medline_reader_matches_biopython(shared_directory, file_name):
    path = shared_directory / "data/exports" / file_name
    with path.open(encoding="utf-8") as file:
        expected = [(record["PMID"], record["TI"], record["AB"]) for record in Medline.parse(file)]
    assert [(document.id, document.title, document.abstract) for document in read_documents(path)] == expected
