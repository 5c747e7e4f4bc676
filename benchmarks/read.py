"""Time `read_documents` on a large file of each format, made by repeating the project's sample documents.

python benchmarks/read.py DIRECTORY [--count N]

The files are written to DIRECTORY once, so that two checkouts can be timed on the same ones.
"""

import argparse
import csv
import json
import time
from itertools import cycle, islice
from pathlib import Path
from xml.sax.saxutils import escape

import openpyxl
import pyarrow
from pyarrow import parquet

from corrkg_jax import read_documents

SAMPLE_PATH = Path(__file__).parents[1] / "examples/train.jsonl"
TEMPLATE_BY_NAME = {
    "a.ris": "TY  - JOUR\nID  - {id}\nTI  - {title}\nAU  - Writer, A.\nPY  - 2020\nAB  - {abstract}\nKW  - {keywords}\n"
    "ER  - \n\n",
    "a.ciw": "PT J\nAU Writer, A\nTI {title}\nDE {keywords}\nAB {abstract}\nPY 2020\nUT {id}\nER\n\n",
    "a.nbib": "PMID- {id}\nDP  - 2020\nTI  - {title}\nAB  - {abstract}\nFAU - Writer, A\nOT  - {keywords}\n\n",
    "a.enw": "%0 Journal Article\n%A Writer, A\n%D 2020\n%T {title}\n%K {keywords}\n%X {abstract}\n%M {id}\n\n",
    "a.bib": "@article{{k{id},\n author = {{Writer, A.}},\n year = 2020,\n title = {{{title}}},\n"
    " abstract = {{{abstract}}},\n keywords = {{{keywords}}}\n}}\n",
}
XML_TEMPLATE = (
    "<PubmedArticle><PMID>{id}</PMID><ArticleTitle>{title}</ArticleTitle><Abstract><AbstractText>{abstract}"
    "</AbstractText></Abstract><AuthorList><Author><LastName>Writer</LastName></Author></AuthorList>"
    "<Keyword>{keywords}</Keyword></PubmedArticle>\n"
)


def write_files(directory, record_count):
    documents = islice(cycle(list(read_documents(SAMPLE_PATH))), record_count)
    records = [
        {"id": str(index), "title": doc.title, "abstract": doc.abstract, "keywords": "; ".join(doc.keyphrases)}
        for index, doc in enumerate(documents)
    ]
    rows = [list(records[0]), *(list(record.values()) for record in records)]
    directory.mkdir(parents=True)
    for name, template in TEMPLATE_BY_NAME.items():
        (directory / name).write_text("".join(template.format(**record) for record in records), "utf-8")
    xml_records = (XML_TEMPLATE.format(**{key: escape(text) for key, text in record.items()}) for record in records)
    (directory / "a.xml").write_text(f"<PubmedArticleSet>{''.join(xml_records)}</PubmedArticleSet>", "utf-8")
    (directory / "a.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    for name, delimiter in {"a.csv": ",", "a.tsv": "\t"}.items():
        with (directory / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows(rows)
    parquet.write_table(pyarrow.Table.from_pylist(records), directory / "a.parquet", use_dictionary=False)
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for row in rows:
        sheet.append(row)
    workbook.save(directory / "a.xlsx")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--count", type=int, default=100_000, help="the number of records in each file")
    options = parser.parse_args()
    if not options.directory.exists():
        write_files(options.directory, options.count)
    for path in sorted(options.directory.iterdir()):
        start_time = time.process_time()
        document_count = sum(1 for _ in read_documents(path))
        print(f"{path.suffix:9}{document_count:9,} documents{time.process_time() - start_time:7.1f} CPU s", flush=True)


if __name__ == "__main__":
    main()
