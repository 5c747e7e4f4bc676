"""Measures the time, memory and matmul utilization of one benchmark case."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from corrkg_jax.errors import InputError
from corrkg_jax.runtime.memory import enable_heap_reuse
from corrkg_jax.tools.benchmark.machine import measure_matmul_rate
from corrkg_jax.tools.benchmark.settings import BenchmarkSettings
from corrkg_jax.tools.benchmark.timing import get_peak_host_bytes, time_call, time_repeatedly
from corrkg_jax.tools.benchmark.workloads import WORKLOAD_BUILDERS, Workload

_COMPILE_EVENT = "/jax/core/compile/backend_compile_duration"


def _time_first_run(run_workload: Callable[[], Any]) -> tuple[float, float]:
    """Return the seconds that the first call of `run_workload` takes, and how many of them XLA spends compiling."""
    compile_durations: list[float] = []

    def record_compilation(event: str, duration_secs: float, **_: Any) -> None:
        if event == _COMPILE_EVENT:
            compile_durations.append(duration_secs)

    jax.monitoring.register_event_duration_secs_listener(record_compilation)
    _, total_seconds = time_call(run_workload)
    return total_seconds, sum(compile_durations)


def _write_trace(workload: Workload, trace_directory: Path, should_trace_python: bool) -> None:
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = int(should_trace_python)
    with jax.profiler.trace(trace_directory, profiler_options=options):
        workload.run()


def _measure_matmul_utilization(workload: Workload, run_seconds: float) -> tuple[float | None, float | None]:
    """Return the devices' peak matmul rate, and the fraction of `run_seconds` that the matmuls need at peak rates."""
    if not (workload.dtype and workload.operation_count):
        return None, None
    float_rate = measure_matmul_rate(workload.dtype) * workload.device_count
    min_seconds = (workload.operation_count - workload.int8_operation_count) / float_rate
    if workload.int8_operation_count:
        int8_rate = measure_matmul_rate("int8") * workload.device_count
        min_seconds += workload.int8_operation_count / int8_rate
    return float_rate, min_seconds / run_seconds


def measure_case(task: str, case: str, settings: BenchmarkSettings) -> dict[str, Any]:
    """Return one entry of the report's `results`. This changes process-wide settings, so call it in a new process."""
    enable_heap_reuse()
    jax.config.update("jax_enable_compilation_cache", False)
    try:
        workload = WORKLOAD_BUILDERS[task](case, settings)
        first_run_seconds, compile_seconds = _time_first_run(workload.run)
    except (jax.errors.JaxRuntimeError, MemoryError) as error:
        if isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in str(error):
            raise InputError(f"The {task} benchmark does not fit in memory. Try a lower --count.") from None
        raise
    start_cpu_seconds = time.process_time()
    _, timing = time_repeatedly(workload.run, settings.repeats)
    cpu_seconds = (time.process_time() - start_cpu_seconds) / timing.runs
    peak_host_bytes = get_peak_host_bytes()
    peak_device_bytes = (jax.local_devices()[0].memory_stats() or {}).get("peak_bytes_in_use")
    if settings.trace:
        trace_directory = settings.trace / f"{task}-{case.replace(' ', '-')}"
        _write_trace(workload, trace_directory, should_trace_python=task in ("host", "extract"))
    matmul_rate, matmul_utilization = _measure_matmul_utilization(workload, timing.median)
    return {
        "task": task,
        "case": case,
        "dtype": workload.dtype,
        "count": workload.item_count,
        "first_run_seconds": first_run_seconds,
        "compile_seconds": compile_seconds,
        "seconds": timing._asdict(),
        "per_second": workload.item_count / timing.median,
        "workers": workload.worker_count,
        "main_process_cpu_seconds": cpu_seconds,
        "peak_host_bytes": peak_host_bytes,
        "peak_device_bytes": peak_device_bytes,
        "matrix_rate": matmul_rate,
        "share_of_matrix_rate": matmul_utilization,
    }
