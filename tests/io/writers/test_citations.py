"""RIS and BibTeX output, checked with the independent parsers rispy and pybtex."""

import json

import pytest
import rispy
from pybtex.database import parse_file
from sample_files import EXPORT_DOCUMENT, EXPORT_TEMPLATE_BY_NAME, RECORD_COUNT_BY_REAL_EXPORT, write_export
from samples import parse_json_lines, write_records

from corrkg_jax import read_documents


@pytest.mark.parametrize("file_name", EXPORT_TEMPLATE_BY_NAME)
def test_every_export_format_converts_to_ris_and_bibtex(run_cli, tmp_path, file_name):
    input_path = write_export(tmp_path, file_name)
    (record,) = parse_json_lines(run_cli("extract", input_path)[1])
    phrases = [phrase["text"] for phrase in record["keyphrases"]]
    assert len(phrases) > 1
    evaluation_outputs = set()
    for output_name in ("out.jsonl", "out.ris", "out.bib"):
        assert run_cli("extract", input_path, "--output", tmp_path / output_name)[0] == 0
        evaluation_outputs.add(run_cli("evaluate", "--gold", input_path, "--predictions", tmp_path / output_name)[1])
    assert len(evaluation_outputs) == 1
    assert json.loads(evaluation_outputs.pop())["all"]["predicted_count"] == len(phrases)

    expected_keywords = (*EXPORT_DOCUMENT.keyphrases, *phrases)
    (ris_record,) = rispy.load(tmp_path / "out.ris")
    assert ris_record["title"] == EXPORT_DOCUMENT.title
    assert ris_record["secondary_title"] == "Apiary"
    assert ris_record["abstract"] == EXPORT_DOCUMENT.abstract
    assert ris_record["keywords"] == list(expected_keywords)
    (bibtex_entry,) = parse_file(tmp_path / "out.bib").entries.values()
    assert bibtex_entry.fields["title"] == EXPORT_DOCUMENT.title
    assert bibtex_entry.fields["journal"] == "Apiary"
    assert phrases[0] in bibtex_entry.fields["keywords"]
    for output_name in ("out.ris", "out.bib"):
        assert next(read_documents(tmp_path / output_name, labelled=True)).keyphrases == expected_keywords


def test_citation_output_preserves_string_macros_and_escapes_special_characters(run_cli, tmp_path):
    bibtex_prefix = '@string{j = "Apiary"}\n\n@article{k,\n  title = {{B}ee colonies}, journal = j,\n  keywords = '
    (tmp_path / "in.bib").write_text(bibtex_prefix + '"honey"}\n')
    title = "R&D } at 50% \\input{x} $5 ~ a_b #1\nER  - \n@misc{x,"
    json_path = write_records(tmp_path / "in.jsonl", [{"id": "a b,}", "title": title, "year": 2020}])
    for output_name in ("out.bib", "out.ris"):
        run_cli("extract", tmp_path / "in.bib", json_path, "--output", tmp_path / output_name)
        _, document = read_documents(tmp_path / output_name)
        assert (document.id, document.title) == ("a b,}", " ".join(title.split()))
    assert (tmp_path / "out.bib").read_text().startswith(bibtex_prefix + '"honey, Bee colonies"')
    preserved_entry, converted_entry = parse_file(tmp_path / "out.bib").entries.values()
    assert preserved_entry.fields["journal"] == "Apiary"
    assert converted_entry.fields["year"] == "2020"


@pytest.mark.parametrize(("file_name", "expected_count"), RECORD_COUNT_BY_REAL_EXPORT.items())
def test_real_export_converts_to_valid_ris_and_bibtex(shared_directory, run_cli, tmp_path, file_name, expected_count):
    input_path = shared_directory / "data/exports" / file_name
    expected_titles = [" ".join(document.title.split()) for document in read_documents(input_path)]
    for output_path in (tmp_path / "out.ris", tmp_path / "out.bib"):
        assert run_cli("extract", input_path, "--output", output_path)[0] == 0
        assert [document.title for document in read_documents(output_path)] == expected_titles
    output_records = rispy.load(tmp_path / "out.ris", encoding="utf-8-sig")
    assert len(output_records) == expected_count
    if file_name.endswith(".ris"):
        input_records = rispy.load(input_path, encoding="utf-8-sig")
        for input_record, output_record in zip(input_records, output_records, strict=True):
            input_record.pop("unknown_tag", None)
            for key, expected in input_record.items():  # Keywords and notes are appended to.
                assert output_record[key][: len(expected)] == expected
    elif file_name != "scopus.bib":  # Scopus exports fields that are invalid BibTeX.
        assert len(parse_file(tmp_path / "out.bib").entries) == expected_count
