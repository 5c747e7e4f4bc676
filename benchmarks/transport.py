"""Compare `ipot` with OTT's Sinkhorn at equal error and, on a CPU, with POT's exact solver.

    python benchmarks/transport.py problems.npz        # written by benchmarks/problems.py

Each solver uses the smallest step count of a shared grid at which its mean relative error on the first 48 problems
reaches the target. OTT also gets the best epsilon, epsilon schedule and momentum of a grid, in each of its two modes,
and its error is that of its plan's cost, although that plan is not feasible. A time is the median of repeated blocking
calls on arrays that are already on the device.
"""

import itertools
from functools import cache, partial

import jax
import numpy as np
from harness import create_parser
from ott.geometry.epsilon_scheduler import Epsilon
from ott.geometry.geometry import Geometry
from ott.problems.linear.linear_problem import LinearProblem
from ott.solvers.linear.acceleration import Momentum
from ott.solvers.linear.sinkhorn import Sinkhorn

from corrkg_jax.tools.benchmark.timing import time_repeatedly
from corrkg_jax.transport import ipot

TUNING_PROBLEM_COUNT = 48
STEP_COUNTS = (10, 20, 30, 40, 60, 80, 100, 120, 150, 200, 250, 300, 400, 500, 700, 1000)
EPSILONS = (0.003, 0.004, 0.005, 0.0075, 0.01, 0.015, 0.02, 0.025)
MOMENTA = (1.0, 1.5, 1.8)
INITIAL_EPSILON_FACTORS = (1.0, 10.0)
"""Epsilon starts at this multiple of its final value, which it reaches after half of the steps."""


@cache
def build_ipot_solver(step_count):
    return jax.jit(lambda cost, mu, nu: ipot(cost, mu, nu, iterations=step_count).distance)


@partial(jax.jit, static_argnums=(0, 1, 2))
@partial(jax.vmap, in_axes=(None, None, None, None, 0, 0, 0))
def solve_with_sinkhorn(is_log_domain, step_count, initial_factor, hyperparameters, cost, mu, nu):
    epsilon, momentum = hyperparameters
    if is_log_domain:
        epsilon = Epsilon(epsilon, init=initial_factor, decay=initial_factor ** (-2 / step_count))
    solver = Sinkhorn(
        lse_mode=is_log_domain,
        momentum=Momentum(value=momentum),
        threshold=-1,
        min_iterations=step_count,
        max_iterations=step_count,
    )
    return solver(LinearProblem(Geometry(cost, epsilon=epsilon), mu, nu)).primal_cost


def solve_with_pot(*batches):
    import ot

    problems = zip(*(np.asarray(batch, float) for batch in batches), strict=True)
    return [ot.emd2(mu / mu.sum(), nu, cost) for cost, mu, nu in problems]


def compute_mean_relative_error(distances, exact_distances):
    return float(np.abs(np.asarray(distances) / exact_distances - 1).mean())


def iterate_ipot_solvers():
    for step_count in STEP_COUNTS:
        yield f"ipot, {step_count} steps", build_ipot_solver(step_count)


def iterate_sinkhorn_solvers(is_log_domain):
    mode = "log domain" if is_log_domain else "kernel mode"
    initial_factors = INITIAL_EPSILON_FACTORS if is_log_domain else [1.0]
    for step_count, factor, epsilon, momentum in itertools.product(STEP_COUNTS, initial_factors, EPSILONS, MOMENTA):
        name = f"OTT, {mode}, {step_count} steps, epsilon {epsilon} from {factor}x, momentum {momentum}"
        yield name, partial(solve_with_sinkhorn, is_log_domain, step_count, factor, jax.device_put((epsilon, momentum)))


def tune_solvers(problems, exact_distances, max_error):
    """Return, by name, the first solver of each family whose mean relative error is at most `max_error`."""
    solvers = {}
    for family in (iterate_ipot_solvers(), iterate_sinkhorn_solvers(True), iterate_sinkhorn_solvers(False)):
        for name, solve in family:
            if compute_mean_relative_error(solve(*problems), exact_distances) <= max_error:
                solvers[name] = solve
                break
        else:
            print(f"No setting reaches the error {max_error}. The last was {name}.")
    return solvers


def time_solver(solve, problems):
    jax.block_until_ready(solve(*problems))
    return time_repeatedly(lambda: jax.block_until_ready(solve(*problems)), min_run_count=5)


def print_timings(solvers, problems, exact_distances):
    baseline_seconds = None
    for name, solve in solvers.items():
        distances, timing = time_solver(solve, problems)
        baseline_seconds = baseline_seconds or timing.median
        error = compute_mean_relative_error(distances, exact_distances)
        print(
            f"{len(exact_distances):5} {timing.median * 1e3:9.3f} ms"
            f" ({timing.fastest * 1e3:.3f} to {timing.slowest * 1e3:.3f})"
            f" {timing.median / baseline_seconds:6.2f}x  error {error:.1e}  {name}",
            flush=True,
        )


def main():
    parser = create_parser(__doc__)
    parser.add_argument("problems")
    parser.add_argument("--errors", type=float, nargs="+", default=[1e-3, 1e-2])
    options = parser.parse_args()
    archive = np.load(options.problems)
    cost, mu, exact_distances = archive["cost"].astype(np.float32), archive["mu"], archive["exact"]
    problem_count, row_count, column_count = cost.shape
    nu = np.full((problem_count, column_count), 1 / column_count, np.float32)
    tuning_batch, full_batch = (
        (jax.device_put((cost[:count], mu[:count], nu[:count])), exact_distances[:count])
        for count in (TUNING_PROBLEM_COUNT, problem_count)
    )
    print(f"{jax.devices()[0].device_kind}, JAX {jax.__version__}, problems of {row_count}x{column_count}")

    for max_error in options.errors:
        print(f"Mean relative error at most {max_error}:")
        solvers = tune_solvers(*tuning_batch, max_error)
        if jax.default_backend() == "cpu":
            solvers["POT, exact"] = solve_with_pot
        print_timings(solvers, *tuning_batch)
        print_timings(solvers, *full_batch)


if __name__ == "__main__":
    main()
