"""Appending phrase columns to a workbook leaves its other contents unchanged."""

from datetime import datetime
from zipfile import ZipFile

import openpyxl
from openpyxl.chart import BarChart, Reference
from sample_files import SAMPLES_DIRECTORY

from corrkg_jax.io.writers.workbooks import write_workbook


def test_workbook_output_preserves_cell_types(run_cli, tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Title", "Date", "Year", "Note"])
    workbook.active.append(["Wind farms", datetime(2020, 1, 2), 2020, "=1+1"])
    workbook.active["D2"].data_type = "s"
    workbook.save(tmp_path / "in.xlsx")
    assert run_cli("extract", tmp_path / "in.xlsx", "--output", tmp_path / "out.xlsx")[0] == 0
    row = openpyxl.load_workbook(tmp_path / "out.xlsx").active[2]
    assert [cell.value for cell in row] == ["Wind farms", datetime(2020, 1, 2), 2020, "=1+1", "Wind farms"]
    assert row[3].data_type == "s"


def test_workbook_output_modifies_only_the_input_sheet(run_cli, tmp_path):
    input_path, output_path = tmp_path / "in.xlsx", tmp_path / "out.xlsx"
    workbook = openpyxl.load_workbook(SAMPLES_DIRECTORY / "workbook.xlsx")
    chart = BarChart()
    chart.add_data(Reference(workbook["Budget"], 2, 1))
    workbook["Budget"].add_chart(chart)
    workbook.save(input_path)
    run_cli("extract", input_path, "--output", output_path)

    with ZipFile(input_path) as input_archive, ZipFile(output_path) as output_archive:
        modified_members = [
            name for name in input_archive.namelist() if input_archive.read(name) != output_archive.read(name)
        ]
    assert modified_members == ["xl/worksheets/sheet1.xml"]
    input_sheet = openpyxl.load_workbook(input_path)["Papers"]
    output_sheet = openpyxl.load_workbook(output_path)["Papers"]
    for expected in (cell for row in input_sheet.rows for cell in row):
        actual = output_sheet[expected.coordinate]
        assert actual.value == expected.value
        assert actual.number_format == expected.number_format
        assert bool(actual.hyperlink) == bool(expected.hyperlink)
    assert [cell.value.partition(";")[0] for cell in output_sheet["P"]] == ["found_keyphrases", "Wind farms", "Coral"]


def test_columns_follow_the_last_value_and_not_the_last_format(run_cli, tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["Title"], ["Wind farms"]):
        workbook.active.append(row)
    for coordinate in ("B2", "XFD1"):
        workbook.active[coordinate].number_format = "@"
    workbook.save(tmp_path / "in.xlsx")
    assert run_cli("extract", tmp_path / "in.xlsx", "--output", tmp_path / "out.xlsx")[0] == 0
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert (sheet["B1"].value, sheet["B2"].value, sheet["XFD1"].number_format) == (
        "found_keyphrases",
        "Wind farms",
        "@",
    )


def test_integer_of_more_than_15_digits_is_written_as_text(tmp_path):
    write_workbook(tmp_path / "out.xlsx", [[10**15 + 1, 10**15 - 1]])
    assert next(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values) == ("1000000000000001", 10**15 - 1)
