"""The summary and the warnings that a command logs about its input."""

import pytest
from sample_files import SAMPLES_DIRECTORY


@pytest.mark.parametrize(
    ("file_name", "expected_message"),
    [
        (
            "summary.csv",
            "Read 1 document as CSV, with id from 'id', title from 'title', abstract from 'summary'; 0 with",
        ),
        ("savedrecs.txt", "Read 2 documents as Web of Science; 2 with no abstract."),
        ("mac-roman.csv", "read as macroman. If that is wrong, pass --encoding"),
        ("two-encodings.csv", "read as windows-1252"),
        ("workbook.xlsx", "row 3: 'abstract' is a formula without a saved value"),
    ],
)
def test_input_summary_is_logged_once(run_cli, file_name, expected_message):
    exit_status, _, stderr = run_cli("extract", SAMPLES_DIRECTORY / file_name)
    assert exit_status == 0
    assert stderr.count(expected_message) == 1
