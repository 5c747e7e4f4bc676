"""Compiler options, and the persistent cache of compiled programs."""

import os
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import jax

from corrkg_jax.storage import get_cache_directory

ResultT = TypeVar("ResultT")

_CPU_COMPILER_OPTIONS = {"xla_cpu_prefer_vector_width": 512}
_MIN_CACHED_COMPILE_SECONDS = 0.02
_ZSTD_MAGIC_NUMBER = b"\x28\xb5\x2f\xfd"
_ZSTD_MODULE = "compression.zstd" if sys.version_info >= (3, 14) else "zstandard"


def jit_with_cpu_options(function: Callable[..., ResultT], **jit_options: Any) -> Callable[..., ResultT]:
    """Apply `jax.jit` to a top-level `function`, with 512-bit vectors on a CPU, where XLA's default is narrower."""

    @cache
    def get_jitted_function() -> Any:
        # Deferred to the first call: `default_backend` initializes the backend, which an import must not do.
        compiler_options = _CPU_COMPILER_OPTIONS if jax.default_backend() == "cpu" else None
        return jax.jit(function, compiler_options=compiler_options, **jit_options)

    return lambda *arguments: get_jitted_function()(*arguments)


def enable_compilation_cache() -> None:
    """Enable JAX's persistent compilation cache, unless `jax_compilation_cache_dir` is already set."""
    if jax.config.values["jax_compilation_cache_dir"] is None and (cache_directory := get_cache_directory("jax")):
        with suppress(OSError):
            _remove_corrupt_entries(cache_directory)
        jax.config.update("jax_compilation_cache_dir", str(cache_directory))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", _MIN_CACHED_COMPILE_SECONDS)


def _remove_corrupt_entries(cache_directory: Path) -> None:
    """Delete the entries that a killed process left truncated, which JAX warns about but never replaces.

    Only entries modified since the previous check are read.
    """
    timestamp_path = cache_directory / "checked"
    last_check_time = timestamp_path.stat().st_mtime if timestamp_path.exists() else 0
    timestamp_path.touch()
    for entry_path in cache_directory.glob("*-cache"):
        if entry_path.stat().st_mtime >= last_check_time and not _can_decompress(entry_path.read_bytes()):
            entry_path.unlink()


def _can_decompress(content: bytes) -> bool:
    """JAX compresses a cache entry with Zstandard if that is installed, and otherwise with zlib."""
    try:
        codec = import_module(_ZSTD_MODULE) if content.startswith(_ZSTD_MAGIC_NUMBER) else zlib
        codec.decompress(content)
    except Exception:  # The codecs' errors share no narrower base class.
        return False
    return True


@cache
def _get_initial_process_id() -> int:
    return os.getpid()


def check_not_forked() -> None:
    """Raise `RuntimeError` in a child forked after an earlier call: it lacks JAX's threads and would deadlock."""
    if _get_initial_process_id() != os.getpid():
        raise RuntimeError(
            "This process was forked from one that had already run a model, which JAX does not support. Start workers "
            'with multiprocessing.get_context("spawn"), or with joblib, and pass the generator or extractor to them.'
        )
