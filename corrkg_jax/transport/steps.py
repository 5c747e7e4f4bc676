"""The IPOT step (Xie et al., 2019; Algorithm 2 of CorrKG): P <- diag(a) (P * exp(-step_size * cost)) diag(b).

The scalings a and b come from one Sinkhorn iteration. Steps are taken in rounds of ten. The textbook form overflows
and underflows, so this one departs from it in four ways that do not change its limit:

- The iterate is the plan's density relative to mu nu^T, so tiny and zero masses need no special case.
- The density has a lower bound, so an entry that has decayed can grow again.
- After each round, the scalings are absorbed into the potentials f and g, and the Gibbs kernel becomes
  exp(step_size * (f + g - cost)), which is near 1 on the plan's support. A round needs only that one exponential.
- Each step starts from an extrapolated column scaling (over-relaxation by 1.5), which damps oscillation.

With an `epsilon`, the entropy's gradient at the start of a round is added to the cost. Over the round, that raises the
previous density to a power below 1. Here a problem's cost is finite, and its typical value is about 1.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from corrkg_jax.transport.operators import DenseOperator
from corrkg_jax.transport.problem import Problem

STEPS_PER_ROUND = 10

_MIN_DENSITY = math.exp(-20)
_MAX_DENSITY = 1e12
_MAX_SCALING = 1e8
_MAX_EXTRAPOLATION_RATIO = 2.0

_INITIAL_SCHEDULED_STEP_SIZE = 0.7
_SCHEDULED_GROWTH = 1.4
_MAX_SCHEDULED_STEP_SIZE = 5.0

_INITIAL_ADAPTIVE_STEP_SIZE = 1.4
_ADAPTIVE_GROWTH = 1.6
_MIN_ADAPTIVE_STEP_SIZE = 0.05
_MAX_ADAPTIVE_STEP_SIZE = 1e6
_MAX_STEP_SIZE_TIMES_SLACK_SPACING = 30
_WARMUP_STEPS = 40
_DECREASE_BELOW_RATIO = 25
_INCREASE_ABOVE_RATIO = 75
"""Thresholds on the mass that a round moves, divided by the plan's mass deficit."""
_MIN_STALL_DEFICIT = 1e-6
_INVERSE_AVERAGING_WINDOW = 6
"""The moving average of g covers about the last sixth of the steps."""
_MAX_DAMPING = 0.3
_DAMPING_PER_AVERAGING_RATE = 3
_MAX_EXTRAPOLATED_ROUNDS = 100


class AdaptiveState(NamedTuple):
    g_moving_average: Array
    max_step_size: Array
    row_deficit: Array
    """The total mass that is missing from the plan's rows."""
    remaining_change: Array
    """An estimate of the plan's L1 distance from its limit, extrapolated from the mass that the last round moved."""
    is_stalled: Array


class Iterate(NamedTuple):
    density: Array
    f: Array
    g: Array
    weighted_g_sum: Array
    """The sum of step_size * g over all steps. This ergodic average is often a better potential than the last."""
    step_size_sum: Array
    step_size: Array
    step_count: Array
    adaptive_state: AdaptiveState | None
    """None if the step size follows a fixed schedule."""


def init_iterate(operator: DenseOperator, problem: Problem, f: Array, g: Array, is_adaptive: bool) -> Iterate:
    column_zeros, zero = operator.fill_like(problem.nu, 0), operator.fill_like(problem.step_size, 0)
    step_size = _INITIAL_ADAPTIVE_STEP_SIZE if is_adaptive else _INITIAL_SCHEDULED_STEP_SIZE
    return Iterate(
        density=operator.fill_like(problem.cost, 1),
        f=f,
        g=g,
        weighted_g_sum=column_zeros,
        step_size_sum=zero,
        step_size=jnp.where(problem.step_size > 0, problem.step_size, step_size),
        step_count=zero.astype(jnp.int32),
        adaptive_state=AdaptiveState(column_zeros, zero, zero, zero, zero > 0) if is_adaptive else None,
    )


def limit_step_size(iterate: Iterate, slack_spacing: Array) -> Iterate:
    """Limit an adaptive step size to what resolves `slack_spacing`, the typical difference between a row's slacks."""
    if iterate.adaptive_state is None:
        return iterate
    max_step_size = jnp.minimum(_MAX_STEP_SIZE_TIMES_SLACK_SPACING / slack_spacing, _MAX_ADAPTIVE_STEP_SIZE)
    return iterate._replace(adaptive_state=iterate.adaptive_state._replace(max_step_size=max_step_size))


def compute_dual_residual(operator: DenseOperator, problem: Problem, iterate: Iterate) -> Array:
    """Return f + g minus the objective's gradient. At the optimum, it is zero on the plan's support."""
    residual = operator.broadcast_rows(iterate.f) + operator.broadcast_columns(iterate.g) - problem.cost
    if problem.epsilon is None:
        return residual
    epsilon = problem.epsilon if problem.entropy_mask is None else problem.epsilon * problem.entropy_mask
    return residual - epsilon * jnp.log(jnp.maximum(iterate.density, _MIN_DENSITY))


def run_round(
    operator: DenseOperator, problem: Problem, iterate: Iterate, step_count: Array | int = STEPS_PER_ROUND
) -> Iterate:
    """Take `step_count` steps, absorb their scalings into the potentials, and choose the next step size."""
    mu, nu, step_size = problem.mu, problem.nu, iterate.step_size
    if problem.epsilon is not None:
        step_size = step_size / (1 + step_count * step_size * problem.epsilon)
    exponent = step_size * compute_dual_residual(operator, problem, iterate)
    gibbs_kernel = operator.exponentiate(jnp.minimum(exponent, math.log(_MAX_SCALING)))

    def apply_scalings(density: Array, a: Array, b: Array) -> Array:
        return density * operator.broadcast_rows(a) * operator.broadcast_columns(b)

    def run_step(_: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        density, a, b, predicted_b, _, log_b_sum = carry  # `a` and `b` have not been applied to `density` yet.
        density = jnp.clip(apply_scalings(density, a, b), _MIN_DENSITY, _MAX_DENSITY) * gibbs_kernel
        a = 1 / jnp.clip(operator.matvec(density, predicted_b * nu), 1 / _MAX_SCALING, _MAX_SCALING)
        b = 1 / jnp.clip(operator.rmatvec(density, a * mu), 1 / _MAX_SCALING, _MAX_SCALING)
        ratio = jnp.clip(b / predicted_b, 1 / _MAX_EXTRAPOLATION_RATIO, _MAX_EXTRAPOLATION_RATIO)
        log_b = jnp.log(b)
        return density, a, b, b * jnp.sqrt(ratio), log_b, log_b_sum + log_b

    ones, zeros = operator.fill_like(nu, 1), operator.fill_like(nu, 0)
    initial_carry = iterate.density, operator.fill_like(mu, 1), ones, ones, zeros, zeros
    density, a, b, _, log_b, log_b_sum = lax.fori_loop(0, step_count, run_step, initial_carry)
    result = Iterate(
        density=jnp.minimum(apply_scalings(density, a, b), _MAX_DENSITY),
        f=jnp.where(mu > 0, iterate.f + jnp.log(a) / step_size, 0),
        g=jnp.where(nu > 0, iterate.g + log_b / step_size, 0),
        weighted_g_sum=iterate.weighted_g_sum + step_count * step_size * iterate.g + log_b_sum,
        step_size_sum=iterate.step_size_sum + step_count * step_size,
        step_size=jnp.minimum(iterate.step_size * _SCHEDULED_GROWTH, _MAX_SCHEDULED_STEP_SIZE),
        step_count=iterate.step_count + step_count,
        adaptive_state=None,
    )
    if iterate.adaptive_state:
        result = _adapt_step_size(operator, problem, iterate, result, log_b_sum, step_count * step_size)
    return result._replace(step_size=jnp.where(problem.step_size > 0, problem.step_size, result.step_size))


def _adapt_step_size(
    operator: DenseOperator, problem: Problem, old: Iterate, new: Iterate, log_b_sum: Array, step_size_sum: Array
) -> Iterate:
    """Choose the next step size after the round from `old` to `new`, and move g towards its moving average.

    The plan's updates are proportional to the step size, and the potentials' inversely so. It therefore grows while the
    plan moves, and decreases while the plan has stalled with a mass deficit. No statistic depends on a cost offset.
    """
    state, mu, nu = old.adaptive_state, problem.mu, problem.nu
    assert state
    row_changes, row_sums = operator.matvec_together(nu, jnp.abs(new.density - old.density), new.density)
    moved_mass, row_deficit = operator.reduce_together(mu * row_changes, mu * jnp.maximum(1 - row_sums, 0))
    round_count = new.step_count.astype(mu.dtype) / STEPS_PER_ROUND
    if problem.epsilon is None:
        remaining_change = moved_mass * jnp.minimum(round_count, _MAX_EXTRAPOLATED_ROUNDS)
    else:
        remaining_change = moved_mass / (step_size_sum * problem.epsilon)

    is_warm = (old.step_count >= _WARMUP_STEPS) & (problem.step_size == 0)
    ratio = jnp.where(is_warm & (row_deficit > _MIN_STALL_DEFICIT), moved_mass / row_deficit, jnp.inf)
    direction = jnp.where(ratio < _DECREASE_BELOW_RATIO, -1, ratio >= _INCREASE_ABOVE_RATIO)
    # Changes of the step size excite the oscillation of g, so they decay together with its damping.
    averaging_rate = jnp.minimum(_INVERSE_AVERAGING_WINDOW / round_count, 1)
    growth = _ADAPTIVE_GROWTH ** (direction * jnp.minimum(_INVERSE_AVERAGING_WINDOW * averaging_rate, 1))
    g_moving_average = state.g_moving_average
    g_moving_average += averaging_rate * (old.g + log_b_sum / step_size_sum - g_moving_average)
    damping = jnp.where(is_warm, jnp.minimum(_MAX_DAMPING, _DAMPING_PER_AVERAGING_RATE * averaging_rate), 0)
    return new._replace(
        g=new.g + damping * (g_moving_average - new.g),
        step_size=jnp.clip(old.step_size * growth, _MIN_ADAPTIVE_STEP_SIZE, state.max_step_size),
        adaptive_state=AdaptiveState(
            g_moving_average, state.max_step_size, row_deficit, remaining_change, direction < 0
        ),
    )
