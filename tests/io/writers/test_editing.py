"""Where the output has the input's format, it is the input's bytes with phrases inserted."""

import csv
import re
from io import StringIO

import pytest
import rispy
from hypothesis import given
from hypothesis import strategies as st
from pybtex.database import parse_string

from corrkg_jax import ReadOptions, read_documents
from corrkg_jax.io.readers import read_entries
from corrkg_jax.io.writers import TableLayout, write_predictions
from corrkg_jax.text.normalization.normalize import normalize_text

# No generated input has a Z, so the insertions can be found by it.
PHRASES = ["Zinc mines", "Zero tillage"]
INSERTION_PATTERN_BY_SUFFIX = {
    ".ris": r"(?:KW  - Z.*?|N1  - found_keyphrases:.*?)(?:\r\n|\r|\n)",
    ".bib": r",(?:\r\n|\r|\n)  (?:keywords|found_keyphrases) = \{Z[^{}]*\}| # \{, Z[^{}]*\}|[,;] Z[\w ]+",
    ".csv": r",found_keyphrases,suggested_keyphrases|,Zinc mines; Zero tillage,",
}
WORDS = st.lists(st.sampled_from(["bees", "café", "Tides", "50", "a-b", "x@y.org"]), min_size=1, max_size=4).map(
    " ".join
)
COMMENTS = st.sampled_from(["", "\n", "% Read for chapter 2\n", "Link to the full text: none\n\n"])


@st.composite
def ris_records(draw):
    lines = ["TY  - JOUR", f"TI  - {draw(WORDS)}", *(f"KW  - {text}" for text in draw(st.lists(WORDS, max_size=2)))]
    lines += draw(st.sampled_from([[], ["AB  - Hives cool", "themselves."], ["N1  - A note", ""]]))
    return "\n".join([*lines, draw(st.sampled_from(["ER  - ", "ER  -"])), draw(COMMENTS)])


@st.composite
def bibtex_records(draw):
    keyword_field = draw(st.sampled_from(["", "keywords={a, b}", 'Keywords = "a; b"', "keywords = kw"]))
    fields = draw(st.permutations([f"title = {{{draw(WORDS)}}}", "month = jan", "note = {a {b} c}", keyword_field]))
    separator = draw(st.sampled_from([", ", ",\n\t", " ,\n % checked\n "]))
    header = draw(st.sampled_from(["@article{k,", "@ Article {k ,", "@misc\n{k,"]))
    ending = draw(st.sampled_from(["}", ",\n}\n", "\n}\n@Comment{jabref-meta: grouping:\n0 All:;\n}\n"]))
    return f"{header}{separator.join(filter(None, fields))}{ending}{draw(COMMENTS)}"


@st.composite
def csv_records(draw):
    title = draw(WORDS | st.sampled_from(['"bees, ""wasps""\nand ants"', '"bees"']))
    return f"{title},{draw(st.sampled_from(['', '-0.5 (0.1)', '+44 20 7946', ' padded ']))}\n" + draw(
        st.sampled_from(["", "\n"])
    )


def join_records(header, records):
    return st.lists(records, min_size=1, max_size=3).map(lambda texts: header + "".join(texts))


FILES = st.one_of(
    st.tuples(st.just(".ris"), join_records("Provider: a library\n\n", ris_records())),
    st.tuples(st.just(".bib"), join_records('% Encoding\n@string{kw = "energy"}\n', bibtex_records())),
    st.tuples(st.just(".csv"), join_records("My export\nTitle,Note\n", csv_records())),
)


def write_back(input_paths, output_path, phrases=PHRASES, encoding=None):
    entries = list(read_entries(input_paths, ReadOptions(encoding=encoding)))
    records = [{"keyphrases": [{"text": text, "present": True} for text in phrases]}] * len(entries)
    write_predictions(output_path, records, entries, TableLayout.from_entries(entries))
    return output_path.read_bytes()


@given(
    file=FILES,
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "cp1252", "utf-16-be", "utf-16-le"]),
    has_byte_order_mark=st.booleans(),
    has_final_newline=st.booleans(),
)
def test_removing_the_insertions_gives_the_input(
    tmp_path_factory, file, newline, encoding, has_byte_order_mark, has_final_newline
):
    suffix, text = file
    text = "\ufeff" * (has_byte_order_mark and encoding != "cp1252") + (
        text if has_final_newline else text.rstrip("\n")
    )
    input_bytes = text.replace("\n", newline).encode(encoding)
    input_path, output_path, second_path = (tmp_path_factory.getbasetemp() / f"edit-{name}{suffix}" for name in "abc")
    input_path.write_bytes(input_bytes)

    output_bytes = write_back([input_path], output_path, encoding=encoding)

    output_text = output_bytes.decode(encoding)
    assert re.sub(INSERTION_PATTERN_BY_SUFFIX[suffix], "", output_text).encode(encoding) == input_bytes
    assert set(re.findall("\r\n|\r|\n", output_text)) == {newline}
    options = ReadOptions(encoding=encoding, columns={"keyphrases": "found_keyphrases"} if suffix == ".csv" else {})
    assert all(document.keyphrases[-2:] == tuple(PHRASES) for document in read_documents(output_path, options))
    if suffix != ".csv":
        assert write_back([output_path], second_path, encoding=encoding) == output_bytes


@pytest.mark.parametrize(
    ("file_name", "text"),
    [("a.ris", "TY  - JOUR\nTI  - Bees\nKW  - bees\nER  - \n"), ("a.bib", '@misc{k, title={Bees}, keywords="bees"}')],
)
def test_second_run_adds_only_new_keywords_and_replaces_the_list(tmp_path, file_name, text):
    (tmp_path / file_name).write_text(text)
    awkward_phrases = ["Colitis, Ulcerative", '12" pipes', "R&D", "Liver/metabolism"]
    write_back([tmp_path / file_name], tmp_path / f"1{file_name}", ["Bee", *awkward_phrases])
    output_text = write_back(
        [tmp_path / f"1{file_name}"], tmp_path / f"2{file_name}", [*awkward_phrases, "wax"]
    ).decode()
    if file_name == "a.ris":
        (record,) = rispy.loads(output_text)
        assert record["keywords"] == ["bees", *awkward_phrases, "wax"]
        assert record["notes"] == [f"found_keyphrases: {'; '.join(awkward_phrases)}; wax"]
    else:
        fields = parse_string(output_text, "bibtex").entries["k"].fields
        assert fields["keywords"] == r'bees, {Colitis, Ulcerative}, {12" pipes}, R\&D, Liver/metabolism, wax'
        assert fields["found_keyphrases"].endswith("metabolism; wax")


def test_macro_keywords_are_extended_by_concatenation(tmp_path):
    (tmp_path / "a.bib").write_text('@string{kw = "energy"}\n@misc{k, title = {Tides}, keywords = kw}')
    output_text = write_back([tmp_path / "a.bib"], tmp_path / "b.bib").decode()
    assert parse_string(output_text, "bibtex").entries["k"].fields["keywords"] == "energy, Zinc mines, Zero tillage"


def test_encoding_changes_to_utf8_only_for_a_phrase_that_it_lacks(tmp_path):
    (tmp_path / "a.csv").write_text("Title\nCafé prices\n", "cp1252")
    output_bytes = write_back([tmp_path / "a.csv"], tmp_path / "b.csv", ["\u03b1-helix"], "cp1252")
    assert output_bytes.decode() == "\ufeffTitle,found_keyphrases,suggested_keyphrases\nCafé prices,\u03b1-helix,\n"


@pytest.mark.filterwarnings("ignore:.*is not UTF-8")
def test_invalid_byte_is_kept_and_does_not_garble_the_other_text(tmp_path):
    row = "Café culture,Naïve Bayes sorts the reviews that a café gets from its".encode() + b"\x81 customers."
    (tmp_path / "a.csv").write_bytes(b"Title,Abstract\n" + row + b"\n")
    assert row + b",Zinc" in write_back([tmp_path / "a.csv"], tmp_path / "b.csv")
    assert normalize_text(next(read_documents(tmp_path / "a.csv")).title) == "Café culture"


def test_short_rows_and_trailing_delimiters_keep_the_columns_aligned(tmp_path):
    (tmp_path / "a.csv").write_text('Title,Year,Note\nBees\nTides,2020,x,\n "Wind",2021,"=A1"\n')
    output_text = write_back([tmp_path / "a.csv"], tmp_path / "b.csv", ["a, b"]).decode()
    rows = list(csv.DictReader(StringIO(output_text)))
    assert [(row["Note"], row["found_keyphrases"]) for row in rows] == [("", "a, b"), ("x", "a, b"), ("'=A1", "a, b")]


def test_several_inputs_are_concatenated(tmp_path):
    (tmp_path / "a.ris").write_text("Banner\nTY  - JOUR\nTI  - Café\nER  - ", "utf-16")
    (tmp_path / "b.txt").write_text("Tides")
    write_back([tmp_path / "a.ris", tmp_path / "a.ris", tmp_path / "b.txt"], tmp_path / "c.ris")
    records = rispy.load(tmp_path / "c.ris", encoding="utf-8-sig")
    assert [(record.get("title"), record["keywords"]) for record in records] == [
        ("Café", PHRASES),
        ("Café", PHRASES),
        (None, PHRASES),
    ]
