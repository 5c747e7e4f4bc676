"""Worksheet selection, quoting and row alignment in tables."""

import pytest
from sample_files import TABLE_DOCUMENTS, TABLE_HEADER, TABLE_ROWS, build_workbook, format_csv, write_and_read

from corrkg_jax import InputError


def test_sheet_option_selects_worksheet(tmp_path):
    content = build_workbook([TABLE_HEADER], [TABLE_HEADER, *TABLE_ROWS])
    assert write_and_read(tmp_path / "a.xlsx", content, sheet="S1") == TABLE_DOCUMENTS


def test_quotes_inside_tsv_cell_are_literal(tmp_path):
    (document,) = write_and_read(tmp_path / "a.tsv", 'title\tkeywords\n"Smart" grids\tx\n')
    assert document.title == '"Smart" grids'


def test_column_missing_from_header_does_not_shift_ids(tmp_path):
    header = ["Title", "Year", "Funding", "Language", "Source", "EID"]
    rows = [[f"Bees, {index}", "2020", "A fund", "en", "Scopus", f"2-{index}"] for index in range(9)]
    for row in rows[2:]:
        row.insert(3, "And another, too")
    documents = write_and_read(tmp_path / "a.csv", format_csv(header, rows), labelled=False)
    assert [document.id for document in documents] == [f"2-{index}" for index in range(9)]


def test_extra_cell_adjacent_to_used_column_is_rejected(tmp_path):
    content = "id,title,year\n1,Bees,2020\n2,Tides,2021\n3,Wind, sun,2022\n"
    with pytest.raises(InputError, match="line 4 has more cells"):
        write_and_read(tmp_path / "a.csv", content, labelled=False)
