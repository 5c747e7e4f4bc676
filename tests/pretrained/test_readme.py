"""The README's first command prints the README's table. It is compiled without the tests' XLA flags, as for users."""

import os
import re
import shlex
import subprocess
import sys

import pytest
from samples import PROJECT_DIRECTORY

pytestmark = pytest.mark.slow


def parse_table(text):
    rows = re.findall(r"(?m)^(\S.*?) +(0\.\d{1,3}) +(\d+) *$", text)
    return [(phrase, float(score), int(votes)) for phrase, score, votes in rows]


@pytest.mark.usefixtures("bart_base_directory")
def test_readme_command_prints_the_readme_table():
    readme = (PROJECT_DIRECTORY / "README.md").read_text("utf-8")
    arguments = shlex.split(re.search(r"(?m)^python (decode\.py .*)", readme)[1])
    environment = {name: value for name, value in os.environ.items() if name != "XLA_FLAGS"}
    command = [sys.executable, *arguments, "--table"]
    output = subprocess.check_output(command, cwd=PROJECT_DIRECTORY, env=environment, encoding="utf-8")
    # The default dtype depends on the hardware, and changes the scores slightly.
    expected = [(phrase, pytest.approx(score, abs=0.03), votes) for phrase, score, votes in parse_table(readme)]
    assert expected
    assert parse_table(output) == expected
