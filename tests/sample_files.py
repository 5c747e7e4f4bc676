"""Builds input files in the supported formats, for the tests of the readers and writers."""

import csv
import io
from pathlib import Path

import openpyxl

from corrkg_jax import Document, ReadOptions, read_documents

SAMPLES_DIRECTORY = Path(__file__).parent / "io" / "samples"

TABLE_DOCUMENTS = [
    Document(
        "7", 'Café prices \u2013 a study, of "50%"; more than we think.', "Naïve Bayes", ("naïve Bayes", "prices")
    ),
    Document("8", "", "Only a title", ("title",)),
]
TABLE_HEADER = ["id", "title", "abstract", "keyphrases"]
TABLE_ROWS = [
    [int(document.id), document.title, document.abstract, "; ".join(document.keyphrases)]
    for document in TABLE_DOCUMENTS
]

EXPORT_DOCUMENT = Document(
    "17", "AIMS: Hives cool by 10<sup>2</sup> fans.", "Bee colonies", ("bees", "Colitis, Ulcerative")
)
EXPORT_TEMPLATE_BY_NAME = {
    "a.ciw": "PT J\nTI Bee\n   colonies\nDE bees; Colitis,\n   Ulcerative\nID HONEY\nSO Apiary\nAB {}\nUT 17\nER\n\n",
    "a.nbib": "PMID- 17\nTI  - Bee\n      colonies\nAB  - {}\nJT  - Apiary\nOT  - *bees\nOT  - Colitis, Ulcerative\n\n",
    "a.enw": "%0 Journal Article\n%T Bee colonies\n%J Apiary\n%K bees\nColitis, Ulcerative\n%X {}\n%M 17\n\n",
    "a.ris": "TY  - JOUR\nID  - 17\nTI  - Bee colonies\nT2  - Apiary\nKW  - bees\nKW  - Colitis, Ulcerative\n"
    "AB  - {}\nER  - \n",
    "a.bib": "@article{{17, title={{Bee colonies}}, journal={{Apiary}}, abstract={{{}}},\n"
    "keywords={{bees; Colitis, Ulcerative}}}}\n",
    "pubmed.xml": "<PubmedArticle><MedlineCitation><PMID>17</PMID><Article><Journal><Title>Apiary</Title></Journal>\n"
    '<ArticleTitle><i>Bee</i> colonies</ArticleTitle><Abstract><AbstractText Label="AIMS">Hives cool by 10<sup>2</sup> '
    "fans.\n</AbstractText></Abstract></Article><KeywordList><Keyword>bees</Keyword><Keyword>Colitis, Ulcerative"
    "</Keyword>\n</KeywordList></MedlineCitation></PubmedArticle>",
    "endnote.xml": "<record><rec-number>17</rec-number><titles><title><style>Bee colonies</style></title>"
    "<secondary-title>Apiary</secondary-title></titles><keywords><keyword>bees</keyword><keyword>Colitis, Ulcerative"
    "</keyword></keywords><abstract>AIMS: Hives cool by 10"
    '<style face="superscript">2</style> fans.</abstract></record>',
}
"""One record of `EXPORT_DOCUMENT` in each bibliographic format, by file name."""
_ROOT_TEMPLATE_BY_NAME = {
    "pubmed.xml": "<PubmedArticleSet>{}</PubmedArticleSet>",
    "endnote.xml": "<xml><records>{}</records></xml>",
}

RECORD_COUNT_BY_REAL_EXPORT = {
    "pubmed.txt": 3,
    "wos.ciw": 5,
    "scopus.bib": 3,
    "pubmed.nbib": 1,
    "endnote.enw": 13,
    "endnote.xml": 1,
    "pubmed.xml": 2,
    "wos.txt": 8,
    "scopus.csv": 8,
    "openalex.csv": 8,
    "lens.csv": 8,
    "wos-tabs.txt": 50,
    "ovid.ris": 6,
    "econlit.ris": 50,
    "scopus-extra-cell.csv": 58,
    "springer.csv": 18,
    "ieee.csv": 30,
}
"""The database exports in the shared data directory."""


def write_export(directory, file_name, record_count=1):
    """Write `record_count` copies of `EXPORT_DOCUMENT` in the format of `file_name`, and return the path."""
    record = EXPORT_TEMPLATE_BY_NAME[file_name].format(EXPORT_DOCUMENT.abstract)
    path = directory / file_name
    path.write_text(_ROOT_TEMPLATE_BY_NAME.get(file_name, "{}").format(record * record_count))
    return path


def format_csv(header=TABLE_HEADER, rows=TABLE_ROWS, leading_rows=(), delimiter=","):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows([*leading_rows, header, *rows])
    return buffer.getvalue()


def build_workbook(*sheets):
    """Return the bytes of a workbook with an empty first sheet and `sheets`, lists of rows, titled S0, S1, ..."""
    workbook = openpyxl.Workbook()
    for index, rows in enumerate(sheets):
        sheet = workbook.create_sheet(f"S{index}")
        for row in rows:
            sheet.append(row)
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


def encode_content(content):
    return content if isinstance(content, bytes) else content.encode()


def write_files(directory, content_by_name):
    for name, content in content_by_name.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(encode_content(content))


def write_and_read(path, content, labelled=True, **options):
    """Write `content` to `path`, and return the documents read from it with `ReadOptions(**options)`."""
    path.write_bytes(encode_content(content))
    return list(read_documents(path, ReadOptions(**options), labelled=labelled))
