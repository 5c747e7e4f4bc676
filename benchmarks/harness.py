"""Shared code of the benchmark scripts: interleaved timing, scoring and reports."""

import argparse
import json
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

from corrkg_jax.tools.benchmark.timing import (
    TimingSummary,
    create_process_executor,
    get_peak_host_bytes,
    run_in_subprocess,
    time_call,
)

_worker_state = {}


class BenchmarkCase(NamedTuple):
    name: str
    prepare_workload: Callable
    """Loads, tunes and warms up. Returns the function to time, and a description of the chosen settings."""
    round_count: int


class BenchmarkResult(NamedTuple):
    name: str
    settings_description: str
    timing: TimingSummary
    peak_gib: float
    output: Any


class _RoundResult(NamedTuple):
    output: Any
    seconds: float
    peak_gib: float


def create_parser(script_docstring):
    return argparse.ArgumentParser(description=script_docstring.partition("\n")[0])


def _prepare_worker(prepare_workload):
    _worker_state["workload"], settings_description = prepare_workload()
    return settings_description


def _run_round():
    output, seconds = time_call(_worker_state["workload"])
    return _RoundResult(output, seconds, get_peak_host_bytes() / 2**30)


def run_interleaved_benchmarks(cases):
    """Time each of `cases` in a separate process. Rounds alternate between cases, so drift affects all equally."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # The processes share an accelerator's memory.
    executors, descriptions = {}, {}
    rounds_by_name = {case.name: [] for case in cases}
    with ExitStack() as stack:
        for case in cases:
            print(f"Preparing {case.name}.", file=sys.stderr)
            executors[case.name] = stack.enter_context(create_process_executor())
            descriptions[case.name] = executors[case.name].submit(_prepare_worker, case.prepare_workload).result()
        for round_index in range(max(case.round_count for case in cases)):
            for case in cases:
                if round_index < case.round_count:
                    result = executors[case.name].submit(_run_round).result()
                    rounds_by_name[case.name].append(result)
                    print(f"{case.name}: {result.seconds:.2f} s", file=sys.stderr)
    return [
        BenchmarkResult(
            name,
            descriptions[name],
            TimingSummary.from_durations([result.seconds for result in rounds]),
            rounds[-1].peak_gib,
            rounds[-1].output,
        )
        for name, rounds in rounds_by_name.items()
    ]


def find_fastest_setting(settings, create_workload):
    """Return the element of `settings` for which `create_workload(setting)` returns the fastest function."""
    return min(settings, key=lambda setting: time_call(create_workload(setting))[1])


def score_present_keyphrases(documents, predictions):
    """Return the metrics on present keyphrases. A document without labels counts as having no gold keyphrases."""
    from corrkg_jax.evaluation.api import evaluate_keyphrases

    documents = [replace(document, keyphrases=document.keyphrases or ()) for document in documents]
    return evaluate_keyphrases(documents, predictions)["present"]


def _describe_machine(packages):
    from corrkg_jax.tools.benchmark.machine import describe_machine

    return describe_machine(*packages)


def _format_cell(value):
    if isinstance(value, TimingSummary):
        time_range = f" ({value.fastest:.3g} to {value.slowest:.3g})" if value.runs > 1 else ""
        return f"{value.median:.3g}{time_range}"
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def print_markdown_table(column_names, rows):
    for row in (column_names, ["---"] * len(column_names), *rows):
        print(f"| {' | '.join(map(_format_cell, row))} |")


def print_report(rows, packages, output_path=None):
    """Print the machine's description and `rows`, which are dictionaries. Write both to `output_path` as JSON."""
    machine = run_in_subprocess(_describe_machine, packages)
    print(json.dumps(machine), end="\n\n")
    print_markdown_table(list(rows[0]), [row.values() for row in rows])
    if output_path:
        output_path.write_text(json.dumps({"machine": machine, "rows": rows}, indent=1))
