"""Equivalent files in every format yield the same documents, and malformed files raise a specific `InputError`."""

import gzip
import io
import json

import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet
from sample_files import (
    SAMPLES_DIRECTORY,
    TABLE_DOCUMENTS,
    TABLE_HEADER,
    TABLE_ROWS,
    build_workbook,
    encode_content,
    format_csv,
    write_and_read,
    write_files,
)

from corrkg_jax import Document, InputError, read_documents
from corrkg_jax.io.fields import PLACEHOLDER_PATTERN

pytestmark = pytest.mark.filterwarnings("ignore:.*is not UTF-8")

JSON_RECORDS = [dict(zip(TABLE_HEADER, row, strict=True)) for row in TABLE_ROWS]
JSON_LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in JSON_RECORDS)
UPPERCASE_KEY_RECORDS = [{key.upper(): value for key, value in record.items()} for record in JSON_RECORDS]
BIBTEX_TEXT = r"""% A comment
@Article{7, Title = {Na{\"\i}ve {B}ayes},
  abstract = {Caf\'{e} prices -- a study,
     of "50%"; more than we think.}, keywords = {na\"{i}ve Bayes, prices}}
@misc{8, title = "Only a title", keywords = {title}, note = {a}, note = {b}}"""
RIS_TEXT = """Provider: a library\n\nTY  - JOUR\nID  - 7\nT1  - Naïve Bayes\nAB  - Café prices \u2013 a study,
of "50%"; more than we think.\nKW  - naïve Bayes\nprices\nER  -

TY  - JOUR\nID  - 8\nTI  - Only a title\nKW  - title\nER  - \n"""
SCOPUS_HEADER = ["Source title", "Index Keywords", "EID", "Title", "Abstract", "Author Keywords"]
WEB_OF_SCIENCE_HEADER = ["UT (Unique WOS ID)", "Article Title", "ABSTRACT ", "Author Keywords"]
ROWS_WITH_EMPTY_ROWS = [TABLE_ROWS[0], [], [""] * 4, TABLE_ROWS[1]]


def build_parquet(records):
    buffer = io.BytesIO()
    parquet.write_table(pyarrow.Table.from_pylist(records), buffer)
    return buffer.getvalue()


EQUIVALENT_FILES = [
    ("a.jsonl", JSON_LINES),
    ("a.JSONL.gz", gzip.compress(JSON_LINES.encode())),
    ("a.json", f"\n{JSON_LINES}\n \n".replace("\n", "\r\n").encode("utf-8-sig")),
    ("a.jsonl", JSON_LINES.encode("utf-16")),
    ("a.jsonl", JSON_LINES.encode("cp1252")),
    ("a.txt", JSON_LINES),
    ("a.json", json.dumps(JSON_RECORDS, indent=2)),
    ("a.json", "\n".join(json.dumps(record, indent=1) for record in UPPERCASE_KEY_RECORDS)),
    ("a.jsonl", JSON_LINES.replace("keyphrases", "keyword").replace('"id": 7', '"id": 7.0')),
    ("a.csv", format_csv()),
    (
        "a.csv",
        format_csv(rows=ROWS_WITH_EMPTY_ROWS, leading_rows=[["Abstracts, 2024"], []], delimiter=";").encode("cp1252"),
    ),
    ("a.csv", "sep=;\n" + format_csv(rows=[TABLE_ROWS[0], TABLE_HEADER, TABLE_ROWS[1]], delimiter=";")),
    ("a.csv", format_csv(rows=[[*row[:3], str(row[3].split("; "))] for row in TABLE_ROWS])),
    ("a.csv", format_csv(rows=[[*row[:3], row[3].replace(";", ",")] for row in TABLE_ROWS])),
    ("a.tsv", format_csv(delimiter="\t").encode("utf-16")),
    ("scopus.csv", format_csv(SCOPUS_HEADER, [["x", "y", *row] for row in TABLE_ROWS])),
    (
        "savedrecs.txt",
        "".join("\t".join(map(str, ["PT", *row])) + "\n" for row in [["UT", "TI", "AB", "DE"], *TABLE_ROWS]),
    ),
    ("a.xlsx", build_workbook([["Notes"]], [["Export"], [], WEB_OF_SCIENCE_HEADER, *TABLE_ROWS])),
    ("a.parquet", build_parquet(list(map(vars, TABLE_DOCUMENTS)))),
    ("a.bib", BIBTEX_TEXT),
    ("a.ris", RIS_TEXT),
    ("a.ris", RIS_TEXT.replace("  - ", "\u00a0 \u2013 ")),
    ("a.csv", f"```csv\n{format_csv()}```\n"),
    ("a.txt", RIS_TEXT.partition("\n\n")[2]),
]


@pytest.mark.parametrize(
    ("file_name", "content"),
    EQUIVALENT_FILES,
    ids=[f"{index}-{file_name}" for index, (file_name, _) in enumerate(EQUIVALENT_FILES)],
)
def test_equivalent_files_yield_identical_documents(tmp_path, file_name, content):
    assert write_and_read(tmp_path / file_name, content) == TABLE_DOCUMENTS


def test_read_options_override_format_encoding_and_columns(tmp_path):
    columns = {"id": "Nr", "title": "Titel", "abstract": "Title", "keyphrases": "Schlagwörter"}
    content = format_csv(list(columns.values())).encode("mac_roman")
    actual = write_and_read(tmp_path / "a.dat", content, format="csv", encoding="mac_roman", columns=columns)
    assert actual == TABLE_DOCUMENTS


def test_duplicate_bibtex_keys_yield_separate_documents(tmp_path):
    documents = write_and_read(tmp_path / "a.bib", "@a{k, title={A}}\n@a{k, title={B}}")
    assert [document.title for document in documents] == ["A", "B"]


CELL_CHARACTERS = st.characters(exclude_categories=["Cs", "Cc"]) | st.sampled_from(',;"\n\t|')
# Placeholders such as "NaN" are excluded because they are read as empty.
CELL_TEXTS = (
    st.text(CELL_CHARACTERS, max_size=30).map(str.strip).filter(lambda text: not PLACEHOLDER_PATTERN.fullmatch(text))
)


@given(
    title_abstract_pairs=st.lists(st.tuples(CELL_TEXTS, CELL_TEXTS), min_size=1, max_size=5),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_arbitrary_text_round_trips_through_csv_and_json(tmp_path_factory, title_abstract_pairs, delimiter, encoding):
    directory = tmp_path_factory.getbasetemp()
    rows = [[f"d{index}", title, abstract, "k"] for index, (title, abstract) in enumerate(title_abstract_pairs)]
    expected = [Document(document_id, abstract, title, ("k",)) for document_id, title, abstract, _ in rows]
    csv_text = format_csv(rows=rows, delimiter=delimiter)
    json_text = json.dumps(list(map(vars, expected)), ensure_ascii=False)
    assert write_and_read(directory / "round-trip.csv", csv_text.encode(encoding)) == expected
    assert write_and_read(directory / "round-trip.json", json_text.encode(encoding)) == expected


@given(
    sample=st.sampled_from(EQUIVALENT_FILES),
    offset=st.integers(0, 10**6),
    inserted_bytes=st.binary(max_size=3),
    deleted_count=st.integers(0, 40),
)
def test_corrupted_file_yields_documents_or_input_error(
    tmp_path_factory, sample, offset, inserted_bytes, deleted_count
):
    file_name, content = sample
    content = encode_content(content)
    offset %= len(content)
    corrupted_content = content[:offset] + inserted_bytes + content[offset + deleted_count :]
    try:
        assert write_and_read(tmp_path_factory.getbasetemp() / file_name, corrupted_content)
    except InputError as error:
        assert file_name in str(error)


MALFORMED_FILES = [
    ("a.jsonl", f"{JSON_LINES}\n{JSON_LINES[:40]}", "line 4 is not JSON"),
    ("a.json", json.dumps(JSON_RECORDS)[:-1], "ends before its array"),
    ("a.jsonl", "[1]", "line 1 is not a record"),
    ("a.jsonl", '{"words": "x", "keywords": "y"}', "no field title or abstract or text. It has: words, keywords"),
    ("a.jsonl", '{"text": "x"}', "no field keyphrases"),
    ("a.jsonl", '{"text": {"a": 1}, "keywords": "y"}', "should be text"),
    ("a.jsonl", '{"text": "x", "keywords": [1]}', "list of texts"),
    ("a.jsonl", '{"text": "x", "keywords": 1}', "list of texts"),
    ("a.jsonl", '{"text": "\\ud83d", "keywords": "y"}', "line 1.*unpaired surrogate"),
    ("a.jsonl", '{"a": ' + "[" * 70 + "]" * 70 + "}", "nested more than 64"),
    ("a.jsonl", '{"a": ' + "[" * 10**5, "nested more than 64"),
    ("a.jsonl", json.dumps({"text": "x" * 5_000_001, "keywords": ""}), "more than 5,000,000 characters"),
    ("a.jsonl", "\n", "no documents"),
    ("a.jsonl", bytes(range(256)), "not text"),
    ("a.jsonl.gz", gzip.compress(JSON_LINES.encode())[:-9], "can't be read"),
    ("a.png", "PNG", "unsupported format"),
    ("a.txt", "%PDF-1.4 text", "is a PDF"),
    ("a.txt", "Only text.", "without keyphrases"),
    ("a.csv", "title,keywords\nWind, sun,x\n", "line 2 has more cells"),
    ("a.csv", 'title,keywords\na,b\n"Wind,x\nc,d\n', "line 3 can't be split"),
    ("a.csv", "Title,title,keywords\na,b,c\n", "more than one column"),
    ("a.xlsx", build_workbook([TABLE_HEADER, *TABLE_ROWS], [TABLE_HEADER]), "S0, S1. Choose with --sheet"),
    ("a.xlsx", "junk", "as a workbook"),
    ("a.parquet", "junk", "as Parquet"),
    ("a.bib", "@a{k, title={A}}\n@a{j, title={B\n@a{i, title={C}}", "line 2: this BibTeX entry"),
    ("a.ris", "TY  - JOUR\nTI  - A\nTY  - JOUR\nER  - \n", "line 1: this record has no ER"),
]


@pytest.mark.parametrize(
    ("file_name", "content", "message"), MALFORMED_FILES, ids=[message for *_, message in MALFORMED_FILES]
)
def test_malformed_file_raises_input_error(tmp_path, file_name, content, message):
    with pytest.raises(InputError, match=message):
        write_and_read(tmp_path / file_name, content)


def test_directory_is_read_recursively_with_relative_paths_as_ids(tmp_path):
    json_lines = '{"text": "x\u2028y"}\n{"id": 0, "title": "y", "abstract": null}'
    write_files(tmp_path / "in", {"a.md": "One.\r\nTwo.", "deep/a.md": "x", ".hidden": "y", "e.jsonl": json_lines})
    actual = [(document.id, document.text) for document in read_documents(tmp_path / "in")]
    assert actual == [("a.md", "One.\nTwo."), ("deep/a.md", "x"), ("3", "x\u2028y"), ("0", "y\n")]
    assert len(list(read_documents(f"{tmp_path}/**/*.md"))) == 2


def test_unsupported_file_in_directory_is_reported_before_first_document(tmp_path):
    write_files(tmp_path, {"a.md": "One.", "z.png": "PNG"})
    with pytest.raises(InputError, match=r"z\.png"):
        next(read_documents(tmp_path))


WIND_TEXT = "Wind\nWind farms hum."
CORAL_TEXT = "Coral\nCoral reefs bleach."
BEES_TEXT = "Bees\nHives cool."
EXPECTED_TEXTS_BY_SAMPLE = {
    "savedrecs.txt": ["Tidal turbines\n", "Bees\n"],
    "pubmed.txt": ["Tidal turbines\nBlades suffer fatigue.", "Bees\nHives cool themselves."],
    "numbered-ris.txt": ["Bees\n", "Tides\n"],
    "bibtex-with-banner.txt": ["Bees\n", "Tides\n"],
    "tag-after-end.ris": ["Bees\n", "Tides\n"],
    "wrapped.json": [WIND_TEXT, CORAL_TEXT],
    "note-beside.xlsx": [WIND_TEXT, CORAL_TEXT],
    "missing-id.csv": [WIND_TEXT, CORAL_TEXT],
    "placeholder.csv": ["Bees\n"],
    "inner-quotes.csv": ["Bees\n"],
    "row-like-a-header.csv": [
        "Wind farms hum.",
        "Coral reefs bleach.",
        "Tidal turbines suffer blade fatigue.",
        "Deep sea mining harms reefs.",
    ],
    "stray-quotes.tsv": [
        '"Unclosed quote in title\nHydrogen furnaces cut emissions.',
        WIND_TEXT,
        'Pipes of 12"\nSteel pipes rust.',
        CORAL_TEXT,
    ],
    "summary.csv": ["Wind\nOffshore wind farms disturb harbour porpoises."],
    "openalex.csv": ["Tidal turbines\n", BEES_TEXT],
    "openalex.json": ["Bees\nHives cool"],
    "empty-abstract-tag.ris": [BEES_TEXT],
    "wrapped-lines.ris": [
        "Wind\nWind farms and UV - based sensors hum loudly. More text on coral reefs.",
        "ER stress\nProteins fold in the ER - a cell organelle - and misfolded proteins accumulate.",
    ],
    "href.bib": ["Wind farms\nCode is at our site."],
    "macros.bib": ["Fast NumPy arrays for COVID-19 with R\nWe use CO2 and svm in LaTeX."],
    "carriage-return.xlsx": ["Wind\nWind farms hum\nCoral reefs\nbleach."],
}
EXPECTED_KEYPHRASES_BY_SAMPLE = {
    "one-keyword.ris": ("Colitis, Ulcerative",),
    "keywords.bib": ("Colitis, Ulcerative", "Bees"),
    "mesh.ris": ("Colitis, Ulcerative", "Gambling"),
    "author-keywords.bib": ("Na\u00efve Bayes", "R&D"),
    "listed-keyphrases.csv": ("wind farms", "air"),
    "openalex.json": ("bees",),
}


@pytest.mark.parametrize("file_name", EXPECTED_TEXTS_BY_SAMPLE)
def test_sample_file_yields_expected_texts_and_unique_ids(file_name):
    documents = list(read_documents(SAMPLES_DIRECTORY / file_name))
    assert [document.text for document in documents] == EXPECTED_TEXTS_BY_SAMPLE[file_name]
    assert len({document.id for document in documents}) == len(documents)


@pytest.mark.parametrize("file_name", EXPECTED_KEYPHRASES_BY_SAMPLE)
def test_sample_file_yields_expected_keyphrases(file_name):
    document = next(read_documents(SAMPLES_DIRECTORY / file_name, labelled=True))
    assert document.keyphrases == EXPECTED_KEYPHRASES_BY_SAMPLE[file_name]
