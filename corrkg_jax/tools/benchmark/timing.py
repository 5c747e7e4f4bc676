"""Wall-clock time, peak memory and process isolation for arbitrary functions. This module does not import JAX."""

import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

Result = TypeVar("Result")


class TimingSummary(NamedTuple):
    """The durations of repeated runs, in seconds. The field names are keys of the JSON report."""

    median: float
    fastest: float
    slowest: float
    runs: int

    @classmethod
    def from_durations(cls, durations: list[float]) -> Self:
        return cls(statistics.median(durations), min(durations), max(durations), len(durations))

    def divide_by(self, item_count: float) -> Self:
        """Return the durations per item."""
        return self._replace(
            median=self.median / item_count, fastest=self.fastest / item_count, slowest=self.slowest / item_count
        )


def time_call(function: Callable[[], Result]) -> tuple[Result, float]:
    """Return the result of `function` and its duration in seconds. It must block until its result is ready."""
    start_time = time.perf_counter()
    result = function()
    return result, time.perf_counter() - start_time


def time_repeatedly(
    function: Callable[[], Result], min_run_count: int, min_seconds: float = 0.5
) -> tuple[Result, TimingSummary]:
    """Call `function` at least `min_run_count` times and for at least `min_seconds`. Return its last result too."""
    durations: list[float] = []
    total_seconds = 0.0
    while len(durations) < min_run_count or total_seconds < min_seconds:
        result, duration = time_call(function)
        durations.append(duration)
        total_seconds += duration
    return result, TimingSummary.from_durations(durations)


def get_peak_host_bytes() -> int:
    """Return the peak resident memory of this process."""
    if sys.platform == "linux":  # On Linux, getrusage would include the parent process's peak.
        peak_kib = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
        return 1024 * int(peak_kib)
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def create_process_executor() -> ProcessPoolExecutor:
    """Return an executor with one spawned process, which has cold caches and an independent peak memory."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def run_in_subprocess(function: Callable[..., Result], *arguments: Any) -> Result:
    with create_process_executor() as executor:
        return executor.submit(function, *arguments).result()
