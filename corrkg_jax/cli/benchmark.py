"""Time the solver, training, decoding, its host stages and extraction on this machine. Nothing is downloaded."""

import argparse
import json
from itertools import groupby
from pathlib import Path
from typing import Any

from corrkg_jax.cli import arguments
from corrkg_jax.tools.benchmark.settings import CASES_BY_TASK, BenchmarkSettings

_BYTES_PER_GIB = 2**30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tasks", nargs="*", metavar="|".join(CASES_BY_TASK), help="the tasks to time; default: all")
    arguments.add_setting_options(
        parser, BenchmarkSettings, "size", "dtype", "count", "workers", "repeats", trace="DIR"
    )
    parser.add_argument("--output", type=Path, metavar="FILE.json", help="also write the results to this file")
    parser.add_argument("--json", action="store_true", help="print JSON even in a terminal")
    arguments.add_table_option(parser)


def _format_measurements(result: dict[str, Any]) -> dict[str, str | None]:
    """Return the table cells of `result` by row label. A measurement that is unavailable is None."""
    seconds = result["seconds"]
    unit = "Problems" if result["task"] == "transport" else "Documents"
    device_bytes = result["peak_device_bytes"]
    matmul_rate = result["matrix_rate"]
    is_host_task = result["task"] == "host"
    cpu_milliseconds = 1000 * result["main_process_cpu_seconds"] / result["count"]
    return {
        f"{unit} per second": f"{result['per_second']:,.1f}",
        f"{unit} per run": f"{result['count']:,}",
        "Precision": result["dtype"],
        "Worker processes": str(result["workers"]) if is_host_task else None,
        "Main process CPU, ms a document": f"{cpu_milliseconds:.2f}" if is_host_task else None,
        "Median run, s": f"{seconds['median']:.3g}",
        "Range, s": f"{seconds['fastest']:.3g} to {seconds['slowest']:.3g}",
        "First run, s": f"{result['first_run_seconds']:.1f}",
        "Compilation, s": f"{result['compile_seconds']:.1f}",
        "Peak host memory, GiB": f"{result['peak_host_bytes'] / _BYTES_PER_GIB:.1f}",
        "Peak device memory, GiB": device_bytes and f"{device_bytes / _BYTES_PER_GIB:.1f}",
        "Matmul rate, GFLOP/s": matmul_rate and f"{matmul_rate / 1e9:,.0f}",
        "Matmul utilization": matmul_rate and f"{result['share_of_matrix_rate']:.0%}",
    }


def _print_report(report: dict[str, Any]) -> None:
    from corrkg_jax.cli.console import print_table

    for task, results in groupby(report["results"], lambda result: result["task"]):
        column_by_case = {result["case"]: _format_measurements(result) for result in results}
        columns = list(column_by_case.values())
        rows = [[label, *(column[label] or "" for column in columns)] for label, cell in columns[0].items() if cell]
        print_table(task, ["", *column_by_case], rows)
    machine = report["machine"]
    print(f"{machine['devices']} x {machine['device']}, with {machine['cores']} cores of {machine['cpu']}")
    print(", ".join(f"{package} {version}" for package, version in machine["versions"].items()))


def run_command(options: argparse.Namespace) -> None:
    from corrkg_jax.cli.output import should_print_tables
    from corrkg_jax.io.writers import check_output_path
    from corrkg_jax.storage import write_json
    from corrkg_jax.tools.benchmark.suite import run_benchmarks

    settings = BenchmarkSettings(**arguments.collect_setting_values(options, BenchmarkSettings))
    if options.output:
        check_output_path(options.output, [], (".json",))
    report: dict[str, Any] = {"machine": None, "size": settings.size, "results": []}
    try:
        for machine, result in run_benchmarks(options.tasks, settings):
            report["machine"] = machine
            report["results"].append(result)
    finally:  # Results measured before a failure are still reported.
        if report["results"]:
            if should_print_tables(options) and not options.json:
                _print_report(report)
            else:
                print(json.dumps(report))
            if options.output:
                write_json(options.output, report)
