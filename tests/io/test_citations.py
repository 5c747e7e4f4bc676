"""Conversion between formats keeps names and dates, as rispy and pybtex read them."""

import json

import pytest
import rispy
from pybtex.database import parse_file

from corrkg_jax.io.names import Name, convert_to_names

CROSSREF_WORK = {
    "DOI": "10.1000/x",
    "type": "journal-article",
    "title": ["Peat fires"],
    "abstract": "<jats:title>Abstract</jats:title><jats:p>Peat emits CO<jats:sub>2</jats:sub>.</jats:p>",
    "author": [{"given": "A.", "family": "van Berg", "affiliation": []}, {"name": "Soil and Water Council"}],
    "container-title": ["Mires"],
    "page": "3-9",
    "issued": {"date-parts": [[2021, 3]]},
    "reference": [{"article-title": "Older work"}],
}
OPENALEX_WORK = {
    "id": "W1",
    "doi": "https://doi.org/10.1000/x",
    "title": "Peat fires",
    "publication_year": 2021,
    "publication_date": "2021-03-04",
    "authorships": [{"author": {"display_name": name}} for name in ("A. van Berg", "Soil and Water Council")],
    "primary_location": {"source": {"display_name": "Mires"}},
    "biblio": {"first_page": "3", "last_page": "9"},
}
CONTENT_BY_NAME = {
    "crossref.json": json.dumps({"status": "ok", "message": CROSSREF_WORK}),
    "openalex.json": json.dumps({"meta": {}, "results": [OPENALEX_WORK]}),
    "a.bib": "@article{k, title={Peat fires}, author={A. van Berg and {Soil and Water Council}}, date={2021-03-04},"
    " journaltitle={Mires}, pages={3--9}, doi={10.1000/x}}",
    "a.ris": "TY  - JOUR\nTI  - Peat fires\nAU  - van Berg, A.\nAU  - Soil and Water Council,\nPY  - 2021\n"
    "DA  - 2021/03//\nJO  - Mires\nSP  - 3\nEP  - 9\nDO  - 10.1000/x\nER  - \n",
    "a.nbib": "PMID- 1\nTI  - Peat fires\nFAU - van Berg, A.\nFAU - Soil and Water Council\nDP  - 2021 Mar\n"
    "JT  - Mires\nPG  - 3-9\nLID - 10.1000/x [doi]\n",
    "a.csv": "Title,Authors,Date,Source title,Page start,Page end,DOI\n"
    "Peat fires,van Berg A.; Soil and Water Council,2021-03-04,Mires,3,9,10.1000/x\n",
}


def convert_file(run_cli, directory, input_name, content, output_name):
    (directory / input_name).write_text(content)
    assert run_cli("extract", directory / input_name, "--output", directory / output_name)[0] == 0
    return directory / output_name


@pytest.mark.parametrize("file_name", [name for name in CONTENT_BY_NAME if name != "a.ris"])
def test_record_converts_to_ris(run_cli, tmp_path, file_name):
    (record,) = rispy.load(convert_file(run_cli, tmp_path, file_name, CONTENT_BY_NAME[file_name], "out.ris"))
    assert record["authors"] == ["van Berg, A.", "Soil and Water Council"]
    actual = [record[key] for key in ("type_of_reference", "year", "secondary_title", "start_page", "end_page", "doi")]
    assert actual == ["JOUR", "2021", "Mires", "3", "9", "10.1000/x"]
    assert record["date"].startswith("2021/03/")
    if file_name == "crossref.json":
        assert record["abstract"] == "Peat emits CO<sub>2</sub>."


@pytest.mark.parametrize("file_name", [name for name in CONTENT_BY_NAME if name != "a.bib"])
def test_record_converts_to_bibtex(run_cli, tmp_path, file_name):
    output_path = convert_file(run_cli, tmp_path, file_name, CONTENT_BY_NAME[file_name], "out.bib")
    (entry,) = parse_file(output_path).entries.values()
    names = [(person.first_names, person.prelast_names, person.last_names) for person in entry.persons["author"]]
    assert names == [(["A."], ["van"], ["Berg"]), ([], [], ["{Soil and Water Council}"])]
    actual = [entry.fields[name] for name in ("year", "month", "journal", "pages", "doi")]
    assert actual == ["2021", "3", "Mires", "3--9", "10.1000/x"]


def test_values_without_a_field_become_notes(run_cli, tmp_path):
    content = "Title,Notes,Notes,Date\nPeat fires,first,second,01/02/2024\n"
    (record,) = rispy.load(convert_file(run_cli, tmp_path, "a.csv", content, "out.ris"))
    assert record["notes"][:3] == ["Notes: first", "Notes: second", "Date: 01/02/2024"]
    assert (record["year"], record.get("date")) == ("2024", None)


def test_unpaired_surrogate_in_a_note_is_replaced(run_cli, tmp_path):
    output_path = convert_file(run_cli, tmp_path, "a.jsonl", '{"title": "Peat", "note": "cut \\ud83d"}', "out.ris")
    assert rispy.load(output_path, encoding="utf-8")[0]["notes"][0] == "note: cut \ufffd"


def test_editors_of_a_pubmed_chapter_are_not_its_authors(run_cli, tmp_path):
    content = """<PubmedArticleSet><PubmedBookArticle><BookDocument><PMID>1</PMID><Book><BookTitle>Soils</BookTitle>
    <AuthorList Type="editors"><Author><LastName>Editor</LastName><ForeName>E</ForeName></Author></AuthorList></Book>
    <ArticleTitle>Peat</ArticleTitle>
    <AuthorList Type="authors"><Author><LastName>Writer</LastName><ForeName>W</ForeName></Author></AuthorList>
    </BookDocument></PubmedBookArticle></PubmedArticleSet>"""
    (record,) = rispy.load(convert_file(run_cli, tmp_path, "a.xml", content, "out.ris"))
    actual = [record[key] for key in ("type_of_reference", "authors", "secondary_authors", "secondary_title")]
    assert actual == ["CHAP", ["Writer, W"], ["Editor, E"], "Soils"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("First A.B., Second C.", [Name("First", "A.B."), Name("Second", "C.")]),
        ("Writer, Given (12345); Other, G, Jr.", [Name("Writer", "Given"), Name("Other", "G", "Jr.")]),
        ("Given de la Writer|WHO", [Name("de la Writer", "Given"), Name(literal="WHO")]),
    ],
)
def test_name_lists_are_parsed(text, expected):
    assert convert_to_names(text) == expected
