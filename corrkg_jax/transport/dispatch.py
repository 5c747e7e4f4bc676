"""Backend selection: the GPU kernel where it has been verified, and XLA elsewhere; and the mapping over a batch."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from corrkg_jax.transport.iteration import Result, solve_problem
from corrkg_jax.transport.problem import Problem
from corrkg_jax.transport.schedule import run_until_check

_KERNEL_DEVICE_KIND = "H100"
_KERNEL_JAX_VERSIONS = (0, 11, 2), (0, 12)
"""The first version that runs the kernel, and the first that does not. Pallas's API is experimental."""
_KERNEL_TILE_ROWS = 64
_KERNEL_TILE_COLUMNS = 8
_KERNEL_MAX_ENTRIES = 512 * 48
"""Larger problems spill so many registers that XLA is as fast."""
_MAX_SCHEDULED_ITERATIONS = 150
"""A fixed step count of at most this is too small for an adaptive step size to help."""
_FIXED_STEP_CHUNK_ENTRIES = 2**15
"""The entries that a CPU solves at a time. Larger chunks move between the cores' caches, which can triple the time."""
_EARLY_STOPPING_CHUNK_ENTRIES = 2**13
"""Smaller, because with early stopping a chunk runs until its slowest problem has converged."""


def _is_single_device() -> bool:
    """XLA cannot partition a kernel or a loop over devices. Inside `shard_map`, the batch is already partitioned."""
    return jax.device_count() == 1 or jax.sharding.get_abstract_mesh().are_all_axes_manual


def _get_device_kind() -> str:
    return jax.devices()[0].device_kind


def _round_up_to_tiles(row_count: int, column_count: int) -> tuple[int, int]:
    return row_count + -row_count % _KERNEL_TILE_ROWS, column_count + -column_count % _KERNEL_TILE_COLUMNS


def is_kernel_supported(cost: Array) -> bool:
    """Return True if the GPU kernel can solve problems with this [..., m, n] `cost` on this machine."""
    return (
        _KERNEL_DEVICE_KIND in _get_device_kind()
        and _KERNEL_JAX_VERSIONS[0] <= jax.__version_info__ < _KERNEL_JAX_VERSIONS[1]
        and _is_single_device()
        and cost.dtype == jnp.float32
        and math.prod(_round_up_to_tiles(*cost.shape[-2:])) <= _KERNEL_MAX_ENTRIES
    )


def solve_on_backend(problem: Problem, max_iterations: int) -> tuple[Result, Array]:
    """Apply `solve_problem` to one problem, with the steps in the GPU kernel or in XLA."""
    requires_xla = problem.relative_tolerance is not None or problem.epsilon is not None
    is_adaptive = requires_xla or problem.tolerance is not None or max_iterations > _MAX_SCHEDULED_ITERATIONS
    run_steps = partial(run_until_check, max_iterations=max_iterations)
    solve_in_xla = partial(solve_problem, max_iterations=max_iterations, is_adaptive=is_adaptive, run_steps=run_steps)
    if requires_xla or not is_kernel_supported(problem.cost):
        return solve_in_xla(problem)
    from corrkg_jax.transport.gpu_kernel import run_in_kernel  # Pallas is slow to import.

    padded_shape = _round_up_to_tiles(*problem.cost.shape)
    run_steps = partial(run_in_kernel, max_iterations=max_iterations, padded_shape=padded_shape)
    solve_in_kernel = partial(solve_in_xla, is_adaptive=False, run_steps=run_steps)
    return lax.platform_dependent(problem, cuda=solve_in_kernel, default=solve_in_xla)


def map_problems(function: Callable[..., Any], *batch: Any) -> Any:
    """Apply `jax.vmap`, except to a batch of one, which traces faster and runs only one branch of a conditional."""
    if len(jax.tree.leaves(batch)[0]) != 1:
        return jax.vmap(function)(*batch)
    return jax.tree.map(lambda array: array[None], function(*jax.tree.map(lambda array: array[0], batch)))


def map_in_chunks(
    solve: Callable[[Any], Any], batch: Any, cost_shape: tuple[int, ...], has_fixed_step_count: bool
) -> Any:
    """Apply `solve` to each problem of `batch`. A CPU takes them sequentially, in chunks that fit into the cache."""
    problem_count, row_count, column_count = cost_shape
    chunk_entries = _FIXED_STEP_CHUNK_ENTRIES if has_fixed_step_count else _EARLY_STOPPING_CHUNK_ENTRIES
    max_chunk_size = max(1, chunk_entries // (row_count * column_count))
    if problem_count == 0:
        result_types = jax.eval_shape(jax.vmap(solve), batch)
        return jax.tree.map(jnp.zeros_like, result_types)
    if jax.default_backend() != "cpu" or not _is_single_device() or problem_count <= max_chunk_size:
        return map_problems(solve, batch)
    chunk_count = math.ceil(problem_count / max_chunk_size)

    def split_into_chunks(array: Array) -> Array:
        padding = jnp.repeat(array[-1:], -problem_count % chunk_count, axis=0)
        return jnp.concatenate([array, padding]).reshape(chunk_count, -1, *array.shape[1:])

    results = lax.map(partial(map_problems, solve), jax.tree.map(split_into_chunks, batch))
    return jax.tree.map(lambda array: array.reshape(-1, *array.shape[2:])[:problem_count], results)
