"""Chooses the dtype in which this machine multiplies matrices fastest."""

import platform
import time
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from corrkg_jax.errors import InputError
from corrkg_jax.runtime.matmul import matmul, matmul_int8
from corrkg_jax.storage import get_cache_directory, read_json, write_json

_MIN_SPEEDUP = 1.3
"""A narrower dtype must be this many times as fast, so that timing noise does not decide."""
_TIMED_OPERAND_SHAPES = ((256, 768), (1536, 768))
"""Typical of BART's layers."""
_TIMED_CALL_COUNT = 6
_MIN_BFLOAT16_COMPUTE_CAPABILITY = 8


class _CpuDtypes(NamedTuple):
    float_dtype: str
    fastest_dtype: str


def read_cpu_info() -> dict[str, str]:
    """Return the fields of /proc/cpuinfo, or an empty dictionary where it does not exist."""
    path = Path("/proc/cpuinfo")
    lines = path.read_text().splitlines() if path.exists() else []
    return {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}


def _measure_matmul_seconds(dtype: str) -> float:
    host_operands = [np.random.default_rng(0).integers(-99, 99, shape).astype(dtype) for shape in _TIMED_OPERAND_SHAPES]
    operands = jax.device_put(host_operands)
    multiply = jax.jit(matmul_int8 if dtype == "int8" else partial(matmul, dtype=dtype, transpose_right=True))
    end_times = []
    for _ in range(_TIMED_CALL_COUNT):
        multiply(*operands).block_until_ready()
        end_times.append(time.perf_counter())
    return float(np.diff(end_times).min())


def _load_matmul_timings() -> dict[str, float]:
    """Return the seconds for each dtype. They are cached on disk, so that every run on a machine uses one dtype."""
    cache_directory = get_cache_directory()
    file_name = f"products-{platform.node()}-{platform.machine()}-{jax.__version__}.json"
    if cache_directory:
        with suppress(OSError, InputError):
            return read_json(cache_directory / file_name)
    seconds_by_dtype = {dtype: _measure_matmul_seconds(dtype) for dtype in ("float32", "bfloat16", "int8")}
    if cache_directory:
        with suppress(OSError):
            write_json(cache_directory / file_name, seconds_by_dtype)
    return seconds_by_dtype


def _choose_dtypes_from_flags(flags: set[str]) -> _CpuDtypes:
    has_bfloat16 = bool(flags & {"avx512_bf16", "amx_bf16"})
    if jax.__version_info__ >= (0, 11):
        is_int8_fastest = "avx2" in flags
    else:
        is_int8_fastest = bool(flags & {"avx512_vnni", "avx_vnni"}) and not has_bfloat16
    float_dtype = "bfloat16" if has_bfloat16 else "float32"
    return _CpuDtypes(float_dtype, "int8" if is_int8_fastest else float_dtype)


@cache
def _choose_cpu_dtypes() -> _CpuDtypes:
    """An x86 CPU's feature flags decide. Other CPUs are timed."""
    if flags := set(read_cpu_info().get("flags", "").split()):
        return _choose_dtypes_from_flags(flags)
    seconds = _load_matmul_timings()
    float_dtype = "bfloat16" if _MIN_SPEEDUP * seconds["bfloat16"] < seconds["float32"] else "float32"
    return _CpuDtypes(float_dtype, "int8" if _MIN_SPEEDUP * seconds["int8"] < seconds[float_dtype] else float_dtype)


def choose_float_dtype() -> str:
    """Return "bfloat16" if the hardware multiplies it natively, and otherwise "float32"."""
    device = jax.local_devices()[0]
    if device.platform == "cpu":
        return _choose_cpu_dtypes().float_dtype
    if device.platform != "gpu":
        return "bfloat16"
    major_version = str(getattr(device, "compute_capability", "")).partition(".")[0]
    has_bfloat16 = major_version.isdigit() and int(major_version) >= _MIN_BFLOAT16_COMPUTE_CAPABILITY
    return "bfloat16" if has_bfloat16 else "float32"


def choose_fastest_dtype() -> str:
    """Return "int8" on a CPU that multiplies it fastest (few do before JAX 0.11), else `choose_float_dtype()`."""
    return _choose_cpu_dtypes().fastest_dtype if jax.default_backend() == "cpu" else choose_float_dtype()
