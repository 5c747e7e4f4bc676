"""The number of rounds that XLA runs between convergence checks. A check costs more than a round."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from corrkg_jax.transport import active_set
from corrkg_jax.transport.operators import DENSE_OPERATOR, DenseOperator
from corrkg_jax.transport.packing import compute_together, run_while_loop
from corrkg_jax.transport.problem import Problem
from corrkg_jax.transport.steps import STEPS_PER_ROUND, Iterate, run_round

_FIRST_CHECKED_STEP = 80
_MIN_CHECK_INTERVAL = 30
_CHECK_INTERVAL_DIVISOR = 4
"""Checks are at most a quarter of the steps so far apart, unless `_MIN_CHECK_INTERVAL` is more."""
_FINAL_CHECKED_STEPS = 20
"""Every round in the last this many steps is checked, because any of them may have the best bounds."""
_SELECTION_COST_IN_DENSE_STEPS = 4


def run_until_check(
    problem: Problem, iterate: Iterate, may_have_converged: Callable[[Iterate], Array], max_iterations: int
) -> Iterate:
    """Run at least one round. On a CPU, a large problem runs on an active set once its plan's support fits into one."""
    start = iterate.step_count
    last_unchecked_step = max_iterations - _FINAL_CHECKED_STEPS
    interval = jnp.maximum(start // _CHECK_INTERVAL_DIVISOR, _MIN_CHECK_INTERVAL)
    remainder = max_iterations % STEPS_PER_ROUND

    def run_rounds(
        interval: Array, is_enabled: Array | bool, operator: DenseOperator, problem: Problem, iterate: Iterate
    ) -> Iterate:
        """Run a third of `interval`, then up to all of it while a check would fail."""
        max_step = jnp.minimum(jnp.maximum(start + interval, _FIRST_CHECKED_STEP), last_unchecked_step)
        min_step = jnp.maximum(jnp.minimum(start + interval // 3, max_step), start + 1)
        min_step, max_step = compute_together((min_step, max_step))

        def should_continue(iterate: Iterate) -> Array:
            step = iterate.step_count
            return is_enabled & ((step < min_step) | ((step < max_step) & ~may_have_converged(iterate)))

        def run_next_round(iterate: Iterate) -> Iterate:
            step_count = (
                jnp.where(iterate.step_count == 0, remainder, STEPS_PER_ROUND) if remainder else STEPS_PER_ROUND
            )
            return run_round(operator, problem, iterate, step_count)

        return run_while_loop(should_continue, run_next_round, iterate)

    if not (iterate.adaptive_state and active_set.is_applicable(problem) and jax.default_backend() == "cpu"):
        return run_rounds(interval, start < max_iterations, DENSE_OPERATOR, problem, iterate)

    # The second half of the steps is dense, in case every active set omits an entry of the optimal plan.
    is_sparse = (start >= _FIRST_CHECKED_STEP) & (start < min(last_unchecked_step, max_iterations // 2))
    is_sparse &= (problem.step_size == 0) & active_set.has_capacity_for_support(problem, iterate)
    amortization_steps = _SELECTION_COST_IN_DENSE_STEPS * problem.cost.size // active_set.get_capacity(problem)
    # Under `vmap` both branches run, so the branch that is not selected is disabled.
    run_sparse_rounds = partial(run_rounds, jnp.maximum(interval, amortization_steps), is_sparse)
    return lax.cond(
        is_sparse,
        lambda: active_set.run_on_active_set(problem, iterate, run_sparse_rounds),
        lambda: run_rounds(interval, ~is_sparse, DENSE_OPERATOR, problem, iterate),
    )
