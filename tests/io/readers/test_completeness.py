"""Whatever looks like a record is read or is rejected with its line. It is never skipped or merged."""

import json
from io import StringIO

import pyarrow
import pytest
import rispy
from Bio import Medline
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet
from pybtex.database import parse_string
from sample_files import write_and_read

from corrkg_jax import InputError, read_documents

EXPECTED_TEXTS = ["Peat\nBogs store carbon.", "Tides\nBlades wear out."]
PEAT, TIDES = ({"title": text.split("\n")[0], "abstract": text.split("\n")[1]} for text in EXPECTED_TEXTS)
PEAT_BIBTEX = "@article{a, title = {Peat}, abstract = {Bogs store carbon.}}\n"
TIDES_FIELDS = "title = {Tides}, abstract = {Blades wear out.}"
TABLE = "Title,Abstract\nPeat,Bogs store carbon.\nTides,Blades wear out.\n"


def concatenate_records(template, separator=""):
    return separator.join(template.format(**record) for record in (PEAT, TIDES))


COMPLETE_FILES = [
    ("a.bib", f"{PEAT_BIBTEX}@ article\n{{b, {TIDES_FIELDS}}}"),
    ("a.bib", f"{PEAT_BIBTEX}@article(b, {TIDES_FIELDS})"),
    ("a.bib", f"{PEAT_BIBTEX}@article{{{TIDES_FIELDS}}}"),
    ("a.bib", f'{PEAT_BIBTEX}@article{{M{{\\"u}}ller 2020,\n % a {{ comment\n {TIDES_FIELDS}}}'),
    (
        "a.bib",
        f"@misc{{b, author = {{A {{\\{{O}}}}.}}, {PEAT_BIBTEX[11:]}@misc{{b, note={{a \\{{ b}}, {TIDES_FIELDS}}}",
    ),
    (
        "a.bib",
        f"{PEAT_BIBTEX}%@misc{{c,\n title = {{Gone}}}}\n@comment{{@misc{{d, title={{Gone}}}}}}"
        f"@misc{{b, {TIDES_FIELDS}}}",
    ),
    (
        "a.bib",
        f'@STRING{{V = "wear"}}{PEAT_BIBTEX}@misc{{b, title = "Ti" # {{des}}, abstract = "Blades " # v # " out."}}',
    ),
    ("a.ris", concatenate_records("\ufeffTY  - JOUR\nTI  - {title}\nAB  - {abstract}\nER  - ")),
    ("a.ris", concatenate_records("TY  - BOOK\nBT  - {title}\nAB  - {abstract}\nER  -")),
    ("a.ciw", concatenate_records("FN Export\nVR 1.0\nPT J\nTI {title}\nAB {abstract}\nER\n\nEF")),
    ("a.nbib", concatenate_records("PMID- 1\nTI  - {title}\nAB  - {abstract}")),
    ("a.enw", concatenate_records("%0 Journal Article\n%T {title}\n%X {abstract}")),
    ("a.csv", concatenate_records('\ufeff"Title","Abstract"\n{title},{abstract}\n')),
    ("a.csv", TABLE.replace(".\n", ".,\n")),
    ("a.txt", TABLE),
    ("a.txt", TABLE.replace(",", "\t")),
    ("a.txt", TABLE.replace(",", "\t").replace("\n", "\r\n").encode("utf-16")),
    (
        "a.tsv",
        '"Title"\t"Abstract"\t"Note"\n"1"\t"Peat"\t"Bogs store carbon."\t""\n"2"\t"Tides"\t"Blades wear out."\t""',
    ),
    ("a.json", json.dumps({key: [PEAT[key], TIDES[key]] for key in PEAT})),
    ("a.json", json.dumps({key: {"0": PEAT[key], "1": TIDES[key]} for key in PEAT})),
    ("a.json", json.dumps({"title": "My library", "publications": [PEAT, TIDES]})),
    ("a.json", json.dumps({"content": [PEAT, TIDES], "page": 1})),
    ("a.csv", TABLE.replace("Tides", "TITLE ,ABSTRACT\nTides")),
    ("a.json", json.dumps({"train": [PEAT], "test": [TIDES]})),
    ("a.jsonl", "\n".join(json.dumps({"meta": {}, "results": page}) for page in ([PEAT], [TIDES], []))),
    (
        "a.xml",
        "<PubmedArticleSet>{}</PubmedArticleSet>".format(
            concatenate_records(
                '<PubmedArticle><ArticleTitle>{title}</ArticleTitle><OtherAbstract Language="fre"><AbstractText>Non'
                "</AbstractText></OtherAbstract><OtherAbstract><AbstractText>{abstract}</AbstractText></OtherAbstract>"
                "</PubmedArticle>"
            )
        ),
    ),
]
REJECTED_FILES = [
    ("a.bib", "@misc{a, title={Peat}},\n abstract = {Lost}}", "line 2: .* outside any entry"),
    ("a.bib", f"{PEAT_BIBTEX}@misc b, {TIDES_FIELDS}}}", "line 2: .* outside any entry"),
    ("a.bib", "\n@misc{a, title={Peat}, title={Tides}}", "line 2: .* two different fields"),
    ("a.ris", "TY  - JOUR\nTI  - Peat\nER  - \nAB  - Lost\n", "line 4 is outside any record"),
    ("a.nbib", "PMID- 1\nTI  - Peat\n\nTI  - Tides\n", "line 4 is outside any record"),
    ("a.csv", "Title,Abstract,Note\nPeat,Bogs.,a\nTides,In currents, blades wear.,\n", "line 3 has more cells"),
    ("a.csv", "Title,Abstract\nPeat,Bogs.\nAbstract,Title\nBlades.,Tides\n", "line 3 is the header"),
]


@pytest.mark.parametrize(("file_name", "content"), COMPLETE_FILES, ids=range(len(COMPLETE_FILES)))
def test_all_records_are_read(tmp_path, file_name, content):
    documents = write_and_read(tmp_path / file_name, content, labelled=False)
    assert [document.text for document in documents] == EXPECTED_TEXTS


@pytest.mark.parametrize(("file_name", "content", "message"), REJECTED_FILES, ids=range(len(REJECTED_FILES)))
def test_ambiguous_record_is_rejected_with_its_line(tmp_path, file_name, content, message):
    with pytest.raises(InputError, match=message):
        write_and_read(tmp_path / file_name, content, labelled=False)


def test_untitled_item_and_empty_page_of_an_api_are_valid(tmp_path):
    response = {
        "message": {"items": [{"DOI": "10.1/a", "type": "journal-issue"}, {"DOI": "10.1/b", "title": ["Peat"]}]}
    }
    documents = write_and_read(tmp_path / "a.json", json.dumps(response), labelled=False)
    assert [(document.id, document.title) for document in documents] == [("10.1/a", ""), ("10.1/b", "Peat")]
    assert write_and_read(tmp_path / "b.json", '{"meta": {"count": 2}, "results": []}', labelled=False) == []


def test_subtitle_mathml_and_mesh_qualifiers_are_converted(tmp_path):
    (book,) = write_and_read(
        tmp_path / "a.bib", "@book{a, title={Peat}, subtitle={A survey}, keyword={a}, keyword={b}}"
    )
    assert (book.title, book.keyphrases) == ("Peat: A survey", ("a", "b"))
    (article,) = write_and_read(tmp_path / "a.nbib", "PMID- 1\nTI  - A\nMH  - alpha-Synuclein/genetics/*toxicity\n")
    assert article.keyphrases == ("alpha-Synuclein",)
    math = (
        '<m:math xmlns:m="urn:m"><m:msup><m:mn>10</m:mn><m:mn>3</m:mn></m:msup><m:annotation>x</m:annotation></m:math>'
    )
    (article,) = write_and_read(
        tmp_path / "a.xml", f"<PubmedArticle><ArticleTitle>{math} cells</ArticleTitle></PubmedArticle>"
    )
    assert article.title == "10^3 cells"


def test_spark_directory_with_nanosecond_timestamps_is_read(tmp_path):
    times = pyarrow.array([1_600_000_000_000_000_001, None], pyarrow.timestamp("ns"))
    parquet.write_table(
        pyarrow.Table.from_pylist([PEAT, TIDES]).append_column("at", times), tmp_path / "part-0.parquet"
    )
    (tmp_path / "_SUCCESS").touch()
    assert [document.text for document in read_documents(tmp_path)] == EXPECTED_TEXTS


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1250", "Příliš žluťoučký kůň úpěl ďábelské ódy."),
        ("cp1251", "Торфяные болота хранят углерод и воду."),
        ("gbk", "泥炭沼泽储存大量的碳和水。"),
        ("cp1252", "The café\u2019s owners say that Schrödinger was there \u2013 twice."),
    ],
)
def test_legacy_encoding_is_detected_with_one_warning(tmp_path, encoding, text):
    with pytest.warns(UserWarning, match="is not UTF-8, so it was read as") as issued_warnings:
        documents = write_and_read(tmp_path / "a.csv", f"Title\n{text}\n{text}\n".encode(encoding), labelled=False)
    assert [document.title for document in documents] == [text] * 2
    assert len(issued_warnings) == 1


WORDS = st.lists(st.sampled_from(["peat", "Bog", "é", "a@b", "(c)", "x=1,", "TY", "#2"]), min_size=1, max_size=5)
RECORDS = st.lists(st.tuples(WORDS, WORDS, st.integers(0, 5)), min_size=1, max_size=4)


def wrap_words(words, line_break):
    return " ".join(words[:2]) + (line_break + " ".join(words[2:]) if words[2:] else "")


@given(records=RECORDS)
def test_generated_files_match_independent_parsers(tmp_path_factory, records):
    def read_texts(suffix, content):
        documents = write_and_read(tmp_path_factory.getbasetemp() / f"generated{suffix}", content, labelled=False)
        return [(document.title, document.abstract) for document in documents]

    bibtex = ris = medline = ""
    for index, (title_words, abstract_words, style) in enumerate(records):
        title = " ".join(title_words)
        header, closer = [("@article{", "}"), ("@ Misc\n{", ",\n}"), ("@book(", ")")][style % 3]
        title_value = [f"{{{title}}}", f'"" # "{title}"'][style % 2]
        abstract = wrap_words(abstract_words, "\n      ")
        bibtex += (
            f"{header}k{index}, TITLE = {title_value}, year = 2020,\nabstract={{{abstract}}}{closer}\nA comment.\n"
        )
        ris += f"{index + 1}.\nTY  - JOUR\nTI  - {title}\nAB  - {abstract}\nER  - \n" + "\n" * style
        medline += f"PMID- {index}\nTI  - {title}\nAB  - {abstract}\n\n"

    bibtex_entries = parse_string(bibtex, "bibtex").entries.values()
    assert read_texts(".bib", bibtex) == [(entry.fields["title"], entry.fields["abstract"]) for entry in bibtex_entries]
    assert read_texts(".ris", ris) == [(record["title"], record["abstract"]) for record in rispy.loads(ris)]
    assert read_texts(".nbib", medline) == [(record["TI"], record["AB"]) for record in Medline.parse(StringIO(medline))]
