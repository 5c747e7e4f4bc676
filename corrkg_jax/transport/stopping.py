"""When to stop or restart. Adding a_i + b_j to the costs moves the optimum, but must not make the plan less accurate.

A gap that is small relative to the optimum certifies the distance alone. The relative rule therefore also compares it
with the mean dual slack cost - f - g, which no offset changes, and waits for the plan, which is the gradient.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from corrkg_jax.transport.problem import Problem, get_rounding_tolerance
from corrkg_jax.transport.steps import STEPS_PER_ROUND, Iterate

DEFAULT_RELATIVE_TOLERANCE = 1e-3
SAFETY_FACTOR = 0.98
"""The solver stops slightly below a tolerance, to allow for rounding errors in the results."""

_MEAN_SLACK_FACTOR = 2
_SHIFTED_OPTIMUM_FACTOR = 10
"""The optimum without the row and column minima limits the gap if very large costs inflate the mean slack."""
_SLACK_SPACING_FACTOR = 0.03
_PLAN_TOLERANCE_FACTOR = 3
"""Times the square root of the relative tolerance, because the gap is about quadratic in the plan's error."""
_MOVING_PLAN_FACTOR = 10
"""A plan that has not stalled is held to a smaller error: it is resolving near-ties, which takes few more steps."""
_SMALL_PROBLEM_ENTRY_COUNT = 32 * 32
_SMALL_PROBLEM_MIN_STEPS = 200
"""Steps are cheap on a small problem, and this many solve most such problems exactly."""
_MIN_RESCALING_FACTOR = 8.0
_MIN_RESOLVABLE_COST = 1e-2
"""Relative to the potentials' magnitude. Smaller costs are too close to the potentials' rounding errors."""


class ProblemStatistics(NamedTuple):
    cost_scale: Array
    node_count: Array
    """The geometric mean of the effective numbers of rows and columns, 1 / <mu, mu> and 1 / <nu, nu>."""
    deficit_unit_cost: Array
    """An estimate of the cost that rounding adds per unit of missing mass, in units of `cost_scale`."""


def has_tolerance(problem: Problem) -> bool:
    return problem.tolerance is not None or problem.relative_tolerance is not None


def compute_allowed_gap(problem: Problem, upper_bound: Array, lower_bound: Array, mean_slack: Array) -> Array:
    """Return the gap at which `problem` is solved. With a fixed step count, the default tolerance applies."""
    if problem.tolerance is not None:
        return SAFETY_FACTOR * problem.tolerance
    tolerance = DEFAULT_RELATIVE_TOLERANCE if problem.relative_tolerance is None else problem.relative_tolerance
    reference = jnp.maximum(lower_bound + problem.objective_offset, -upper_bound - problem.objective_offset)
    reference = jnp.minimum(reference, _SHIFTED_OPTIMUM_FACTOR * jnp.abs(upper_bound))
    if problem.epsilon is None:
        reference = jnp.minimum(reference, _MEAN_SLACK_FACTOR * mean_slack)
    return SAFETY_FACTOR * tolerance * jnp.maximum(reference, 0)


def compute_decisive_gap(problem: Problem, slack_spacing: Array) -> Array | float:
    """Return a gap so far below the spacing of a row's slacks that a plan is accurate even if it still moves."""
    if problem.relative_tolerance is None or problem.epsilon is not None:
        return -jnp.inf
    return problem.relative_tolerance * _SLACK_SPACING_FACTOR * slack_spacing


def has_plan_converged(problem: Problem, statistics: ProblemStatistics, iterate: Iterate, magnitude: Array) -> Array:
    """Return True if the estimated L1 error of `iterate`'s plan is small. `magnitude` is that of the potentials."""
    state, tolerance = iterate.adaptive_state, problem.relative_tolerance
    if state is None or tolerance is None:
        return jnp.ones_like(magnitude, bool)
    if problem.epsilon is None:
        # Routing one unit of missing mass can displace mass in every row.
        plan_error = statistics.node_count * state.row_deficit
        plan_error += state.remaining_change * jnp.where(state.is_stalled, 1, _MOVING_PLAN_FACTOR)
        return plan_error <= _PLAN_TOLERANCE_FACTOR * jnp.sqrt(tolerance)
    max_error = (1e-2 if magnitude.dtype == jnp.float32 else 1e-5) * tolerance
    rounding_error = get_rounding_tolerance(magnitude) * (1 + magnitude / problem.epsilon)
    return state.remaining_change + state.row_deficit <= max_error + rounding_error


def has_enough_steps(problem: Problem, iterate: Iterate) -> Array:
    """Return True if `problem` may stop at `iterate`, provided that it has converged."""
    is_small = problem.relative_tolerance is not None and problem.cost.size <= _SMALL_PROBLEM_ENTRY_COUNT
    return has_tolerance(problem) & (iterate.step_count >= (_SMALL_PROBLEM_MIN_STEPS if is_small else 0))


def may_have_converged(
    problem: Problem, statistics: ProblemStatistics, allowed_gap: Array, magnitude: Array, iterate: Iterate
) -> Array:
    """Predict, without computing any bounds, whether the solver can stop at `iterate`."""
    is_ready = has_enough_steps(problem, iterate) & has_plan_converged(problem, statistics, iterate, magnitude)
    if iterate.adaptive_state is None:
        return is_ready
    # The iterate is close to the entropic plan for epsilon = 1 / step_size_sum, which gives the second term.
    estimated_gap = iterate.adaptive_state.row_deficit * statistics.deficit_unit_cost
    estimated_gap += iterate.adaptive_state.remaining_change / (4 * iterate.step_size_sum)
    return is_ready & (estimated_gap * statistics.cost_scale <= allowed_gap)


def is_scale_too_large(
    problem: Problem, iterate: Iterate, support_cost: Array, magnitude: Array, scale: Array, is_finished: Array
) -> Array:
    """Return True if the largest cost on the plan's support is so small that a restart at its scale would help."""
    is_slow = iterate.step_count > STEPS_PER_ROUND * (100 + max(problem.cost.shape))
    min_resolvable_cost = _MIN_RESOLVABLE_COST * jnp.minimum(magnitude, scale)
    min_cost = jnp.where(is_finished | is_slow, scale / _MIN_RESCALING_FACTOR, min_resolvable_cost)
    return (support_cost > 0) & (support_cost < min_cost) & (problem.step_size == 0)
