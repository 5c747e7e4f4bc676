"""Configures glibc's allocator to reuse large freed blocks.

XLA's CPU backend allocates the temporary buffers of each call anew. The page faults of fresh memory would take a third
of a training step.
"""

import ctypes
import mmap
import platform
import time
from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from threading import Thread

# Parameters of mallopt, from malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4
_M_ARENA_MAX = -8

_MIN_TRIM_BYTES = 3 * 2**30
_MAX_GROWTH_BETWEEN_TRIMS = 0.1
_POLL_INTERVAL_SECONDS = 0.05


@cache
def enable_heap_reuse(is_bounded: bool = True) -> None:
    """Keep freed memory in one heap. With `is_bounded`, a thread trims the heap while the process grows.

    This affects the entire process, so only the CLI calls it. It must run before JAX starts its threads, and does
    nothing if an accelerator plugin is installed.
    """
    if platform.libc_ver()[0] != "glibc" or entry_points(group="jax_plugins") or find_spec("libtpu"):
        return
    glibc = ctypes.CDLL(None)
    for parameter, value in ((_M_TRIM_THRESHOLD, -1), (_M_MMAP_MAX, 0), (_M_ARENA_MAX, 1)):
        glibc.mallopt(parameter, value)
    if is_bounded:
        Thread(target=_trim_heap_on_growth, args=(glibc,), daemon=True).start()


def _read_resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def _trim_heap_on_growth(glibc: ctypes.CDLL) -> None:
    """Bound fragmentation: a freed block can be slightly too small for the next allocation, so that the heap grows.

    Free blocks are released only when resident memory reaches a new maximum. Otherwise they are about to be reused.
    """
    threshold_bytes: float = _MIN_TRIM_BYTES
    while True:
        time.sleep(_POLL_INTERVAL_SECONDS)
        if _read_resident_bytes() > threshold_bytes:
            glibc.malloc_trim(0)
            threshold_bytes = max(threshold_bytes, _read_resident_bytes() * (1 + _MAX_GROWTH_BETWEEN_TRIMS))
