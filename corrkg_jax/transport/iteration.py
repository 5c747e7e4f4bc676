"""The outer loops: alternate steps and bounds on one problem until it is solved.

The step size is relative to a cost scale, initially about the mean cost. Very large entries that the optimal plan never
uses inflate that mean until the steps cannot resolve the other costs. The plan's support then shows which costs matter,
and the solver restarts at their scale. Bounds are valid at any scale, so the best of all attempts are kept.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from corrkg_jax.transport import stopping
from corrkg_jax.transport.bounds import DualBound, compute_objective, improve_dual_bound
from corrkg_jax.transport.operators import DENSE_OPERATOR, fill_like
from corrkg_jax.transport.packing import compute_together, run_while_loop
from corrkg_jax.transport.problem import MIN_DENOMINATOR, Problem, get_rounding_tolerance
from corrkg_jax.transport.rounding import clip_marginals, round_subplan
from corrkg_jax.transport.steps import Iterate, init_iterate, limit_step_size
from corrkg_jax.transport.stopping import ProblemStatistics

MAX_ROUNDING_COST = 30.0
"""In units of the cost scale. Rounding avoids the entries that cost more."""

_MAX_SCALED_COST = 1e30
_MIN_SUPPORT_DENSITY = 1e-3
_MAX_ATTEMPTS = 25
_REROUTING_BACKOFF_FACTOR = 4

RunSteps = Callable[[Problem, Iterate, Callable[[Iterate], Array]], Iterate]
"""Takes at least one step on a scaled problem. The third argument predicts whether an iterate has converged."""


class Result(NamedTuple):
    """The best bounds so far, in the units of the normalized problem. The last iterate can be worse."""

    plan: Array
    upper_bound: Array
    has_plan_converged: Array
    dual: DualBound
    is_converged: Array
    is_infeasible: Array
    needs_restart: Array
    max_cost: Array
    """Larger costs do not count in the next attempt's scale."""


class _CheckState(NamedTuple):
    iterate: Iterate
    result: Result
    allowed_gap: Array
    first_rerouting_step: Array
    should_continue: Array


def _scale_problem(problem: Problem, max_cost: Array, is_adaptive: bool) -> tuple[Problem, Iterate, ProblemStatistics]:
    """Divide `problem` by the mean slack of its costs up to `max_cost`, under the initial potentials."""
    mu, nu, max_float = problem.mu, problem.nu, float(jnp.finfo(problem.mu.dtype).max)
    weights = jnp.where(problem.cost <= max_cost, mu[:, None], 0) * nu[None, :]
    slack = jnp.minimum(problem.cost, jnp.minimum(max_cost, max_float / 8))
    f, g = fill_like(mu, 0), fill_like(nu, 0)
    if is_adaptive:  # The column means and their c-transform cancel any a_i + b_j in the costs.
        cost_sums, weight_sums = DENSE_OPERATOR.reduce_together(weights * slack, weights, axis=0)
        g = cost_sums / jnp.maximum(weight_sums, MIN_DENOMINATOR)
        f = jnp.where(weights > 0, slack - g[None, :], max_float / 4).min(axis=1)
        slack = slack - g[None, :] - f[:, None]
    *sums, weight_sum = DENSE_OPERATOR.reduce_together(weights * slack, weights * g[None, :], weights**2, weights)
    mean_slack, mean_g, mean_weight = (value / jnp.maximum(weight_sum, MIN_DENOMINATOR) for value in sums)
    # XLA divides by multiplying with the reciprocal, which must not underflow.
    scale = jnp.minimum(mean_slack, jnp.minimum(max_cost, max_float / 64))
    scale = jnp.where(scale > 0, scale, 1) if problem.epsilon is None else jnp.maximum(scale, problem.epsilon)
    node_count = jnp.maximum(mean_weight, MIN_DENOMINATOR) ** -0.5
    statistics = ProblemStatistics(scale, node_count, 1 + MAX_ROUNDING_COST * jnp.maximum(1 - weight_sum, 0))
    statistics, mean_g = compute_together((statistics, mean_g))
    scale = statistics.cost_scale
    scaled = problem._replace(
        cost=jnp.minimum(problem.cost / scale, _MAX_SCALED_COST),
        step_size=problem.step_size * scale,
        tolerance=None if problem.tolerance is None else problem.tolerance / scale,
        epsilon=None if problem.epsilon is None else problem.epsilon / scale,
    )
    f, g = jnp.where(f < max_float / 4, (f + mean_g) / scale, 0), jnp.where(nu > 0, (g - mean_g) / scale, 0)
    iterate = init_iterate(DENSE_OPERATOR, scaled, f, g, is_adaptive)
    return scaled, limit_step_size(iterate, 1 / statistics.node_count), statistics


def _check_iterate(
    problem: Problem, scaled: Problem, statistics: ProblemStatistics, state: _CheckState, max_iterations: int
) -> _CheckState:
    """Update the bounds from `state.iterate`, and decide whether to continue, restart or stop."""
    iterate, best, scale, cost = state.iterate, state.result, statistics.cost_scale, problem.cost
    epsilon = 0 if problem.epsilon is None else problem.epsilon
    is_last_step = iterate.step_count >= max_iterations

    dual = improve_dual_bound(DENSE_OPERATOR, scaled, iterate, best.dual, scale)
    subplan = clip_marginals(DENSE_OPERATOR, problem, iterate.density)
    slack = cost - dual.f[:, None] - dual.g[None, :]
    max_slack = MAX_ROUNDING_COST * scale
    capped_slack = jnp.where(slack < cost, slack, cost)
    weights = jnp.where(capped_slack <= max_slack, problem.mu[:, None], 0) * problem.nu[None, :]
    slack_sum, weight_sum, subplan_cost, support_cost = DENSE_OPERATOR.reduce_together(
        weights * jnp.clip(slack, 0, max_slack),
        weights,
        jnp.where(subplan.plan == 0, 0, subplan.plan * cost),
        jnp.where(iterate.density > _MIN_SUPPORT_DENSITY, cost, 0),
        reductions=("sum", "sum", "sum", "max"),
    )
    mean_slack = slack_sum / jnp.maximum(weight_sum, MIN_DENOMINATOR)

    # Rerouting can take thousands of iterations, so it waits until the rounded plan is likely to be good enough.
    estimate = subplan_cost if problem.epsilon is None else compute_objective(problem, subplan.plan)
    estimate += subplan.deficit * statistics.deficit_unit_cost * scale
    is_promising = estimate - dual.value <= stopping.compute_allowed_gap(problem, estimate, dual.value, mean_slack)
    is_promising &= (estimate < best.upper_bound) & (iterate.step_count >= state.first_rerouting_step)
    may_reroute = state.should_continue & (is_promising | is_last_step)
    plan, is_rounded, is_infeasible = round_subplan(problem, subplan, capped_slack, max_slack, may_reroute)
    next_rerouting_step = _REROUTING_BACKOFF_FACTOR * iterate.step_count

    # Among bounds that differ only by rounding errors, and among all entropic ones, the last has the best plan.
    rounding_error = get_rounding_tolerance(cost) * (jnp.minimum(dual.magnitude, scale) + jnp.abs(dual.value) + epsilon)
    margin = jnp.inf if problem.epsilon is not None else 0 if iterate.adaptive_state is None else rounding_error
    objective = compute_objective(problem, plan)
    is_better = is_rounded & (objective <= best.upper_bound + margin)
    has_plan_converged = stopping.has_plan_converged(problem, statistics, iterate, dual.magnitude)
    plan, upper_bound = jnp.where(is_better, plan, best.plan), jnp.where(is_better, objective, best.upper_bound)
    has_plan_converged = jnp.where(is_better, has_plan_converged, best.has_plan_converged)

    gap, slack_spacing = upper_bound - dual.value, mean_slack / statistics.node_count
    allowed_gap = stopping.compute_allowed_gap(problem, upper_bound, dual.value, mean_slack)
    is_converged = gap <= (jnp.maximum(allowed_gap, rounding_error) if problem.tolerance is None else allowed_gap)
    is_converged &= has_plan_converged | (gap <= stopping.compute_decisive_gap(problem, slack_spacing))
    is_finished = is_last_step | is_infeasible | (is_converged & stopping.has_enough_steps(problem, iterate))
    support_cost += epsilon
    needs_restart = stopping.is_scale_too_large(problem, iterate, support_cost, dual.magnitude, scale, is_finished)
    needs_restart &= ~(gap <= allowed_gap) & ~is_infeasible
    return _CheckState(
        limit_step_size(iterate, slack_spacing / scale),
        Result(
            plan, upper_bound, has_plan_converged, dual, is_converged, is_infeasible, needs_restart, 2 * support_cost
        ),
        allowed_gap,
        first_rerouting_step=jnp.where(may_reroute & ~is_rounded, next_rerouting_step, state.first_rerouting_step),
        should_continue=~(is_finished | needs_restart),
    )


def solve_problem(
    problem: Problem, max_iterations: int, is_adaptive: bool, run_steps: RunSteps
) -> tuple[Result, Array]:
    """Return the best bounds on the optimum of `problem`, and the number of steps over all attempts."""

    def run_attempt(carry: tuple[Result, Array, Array]) -> tuple[Result, Array, Array]:
        result, step_count, attempt_count = carry
        scaled, iterate, statistics = _scale_problem(problem, result.max_cost, is_adaptive)

        def run_and_check(state: _CheckState) -> _CheckState:
            magnitude = state.result.dual.magnitude
            may_have_converged = partial(stopping.may_have_converged, problem, statistics, state.allowed_gap, magnitude)
            state = state._replace(iterate=run_steps(scaled, state.iterate, may_have_converged))
            return _check_iterate(problem, scaled, statistics, state, max_iterations)

        allowed_gap = stopping.compute_allowed_gap(
            problem, result.upper_bound, result.dual.value, statistics.cost_scale
        )
        state = _CheckState(iterate, result, allowed_gap, iterate.step_count, result.needs_restart)
        state = run_while_loop(lambda state: state.should_continue, run_and_check, state)
        return state.result, step_count + state.iterate.step_count, attempt_count + 1

    zero = fill_like(problem.step_size, 0)
    false, zero_count = zero > 0, zero.astype(jnp.int32)
    dual = DualBound(fill_like(problem.mu, 0), fill_like(problem.nu, 0), zero, zero)
    max_cost = zero + jnp.finfo(zero.dtype).max
    result = Result(fill_like(problem.cost, 0), zero + jnp.inf, false, dual, false, false, ~false, max_cost)
    return run_while_loop(
        lambda carry: carry[0].needs_restart & (carry[2] < _MAX_ATTEMPTS), run_attempt, (result, zero_count, zero_count)
    )[:2]
