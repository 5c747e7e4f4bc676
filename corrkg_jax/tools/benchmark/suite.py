"""Runs each benchmark case in a separate process."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from typing import Any

from corrkg_jax.errors import InputError
from corrkg_jax.tools.benchmark.settings import CASES_BY_TASK, BenchmarkSettings
from corrkg_jax.tools.benchmark.timing import run_in_subprocess

logger = logging.getLogger(__name__)

CaseReport = tuple[dict[str, Any], dict[str, Any]]
"""The description of the machine, and the measurements of one case."""


def _create_case_report(task: str, case: str, settings: BenchmarkSettings) -> CaseReport:
    # Imported here, so that only the subprocess initializes the devices.
    from corrkg_jax.tools.benchmark.machine import describe_machine
    from corrkg_jax.tools.benchmark.measurement import measure_case

    measurements = measure_case(task, case, settings)
    return describe_machine(), measurements


def run_benchmarks(tasks: Sequence[str], settings: BenchmarkSettings) -> Iterator[CaseReport]:
    """Measure every case of `tasks`, or of all tasks if `tasks` is empty."""
    if unknown_tasks := [task for task in tasks if task not in CASES_BY_TASK]:
        raise InputError(f"Unknown benchmark task {unknown_tasks[0]!r}. The tasks are {', '.join(CASES_BY_TASK)}.")
    if settings.trace:
        settings.trace.mkdir(parents=True, exist_ok=True)
    for task in dict.fromkeys(tasks or CASES_BY_TASK):
        for case in CASES_BY_TASK[task]:
            logger.info(f"Timing {task}: {case}.")
            try:
                yield run_in_subprocess(_create_case_report, task, case, settings)
            except BrokenExecutor:
                message = (
                    f"The {task} benchmark was killed, probably because it ran out of memory. Try a lower --count."
                )
                raise InputError(message) from None
