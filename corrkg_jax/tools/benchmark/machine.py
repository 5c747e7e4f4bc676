"""The hardware and software of a measurement, and the peak matrix multiplication rate of a device."""

import platform
from functools import partial
from importlib.metadata import version
from typing import Any

import jax
from joblib import cpu_count

from corrkg_jax import __version__
from corrkg_jax.runtime.matmul import matmul, matmul_int8
from corrkg_jax.runtime.precision import read_cpu_info
from corrkg_jax.tools.benchmark.timing import time_repeatedly

_CPU_MATRIX_SIZE = 1536
_ACCELERATOR_MATRIX_SIZE = 8192


def describe_machine(*extra_packages: str) -> dict[str, Any]:
    package_versions = {name: version(name) for name in ("jax", "jaxlib", "flax", *extra_packages)}
    return {
        "device": jax.local_devices()[0].device_kind,
        "devices": jax.local_device_count(),
        "cpu": read_cpu_info().get("model name", platform.machine()),
        "cores": cpu_count(),
        "system": platform.platform(),
        "versions": {"python": platform.python_version(), "corrkg-jax": __version__} | package_versions,
    }


def measure_matmul_rate(dtype: str) -> float:
    """Return the operations per second of one device, in the fastest of several large square matmuls in `dtype`."""
    size = _CPU_MATRIX_SIZE if jax.default_backend() == "cpu" else _ACCELERATOR_MATRIX_SIZE
    # Constant operands would draw less power than random ones, and so let an accelerator run at a higher clock rate.
    matrix = (jax.random.normal(jax.random.key(0), (size, size)) * 20).astype(dtype)
    multiply = matmul_int8 if dtype == "int8" else partial(matmul, dtype=dtype, transpose_right=True, is_precise=True)
    compute_gram_matrix = jax.jit(lambda matrix: multiply(matrix, matrix))
    _, timing = time_repeatedly(lambda: compute_gram_matrix(matrix).block_until_ready(), min_run_count=5)
    return 2 * size**3 / timing.fastest
