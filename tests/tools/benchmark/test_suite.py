"""The `corrkg benchmark` command."""

import json

import jax
import pytest


@pytest.mark.slow
def test_benchmark_writes_table_json_and_traces(run_cli, tmp_path):
    report_path = tmp_path / "figures.json"
    status, table, _ = run_cli(
        "benchmark", "transport", "--count=2", "--table", "--output", report_path, "--trace", tmp_path
    )
    assert status == 0
    assert "distance gradient converged" in " ".join(table.split())
    assert len(list(tmp_path.glob("transport-*/**/*.xplane.pb"))) == 3

    report = json.loads(report_path.read_text())
    assert report["machine"]["versions"]["jax"] == jax.__version__
    for result in report["results"]:
        timing = result["seconds"]
        assert timing["runs"] >= 3
        assert 0 < timing["fastest"] <= timing["median"] <= timing["slowest"]
        assert 0 < result["compile_seconds"] < result["first_run_seconds"]
        assert result["per_second"] == pytest.approx(2 / timing["median"])
        assert result["peak_host_bytes"] > 2**26
        if result["case"] != "converged":
            assert result["share_of_matrix_rate"] > 0


@pytest.mark.parametrize(
    ("argument", "expected_message"),
    [("decoder", "decode, extract"), ("--repeats=0", "repeats can't be 0"), ("--output=a.csv", ".json")],
)
def test_benchmark_rejects_invalid_argument_before_timing(run_cli, argument, expected_message):
    status, stdout, stderr = run_cli("benchmark", argument)
    assert status == 2
    assert stdout == ""
    assert expected_message in stderr
    assert "Timing" not in stderr
