"""Compare `ipot` to OTT's Sinkhorn and POT's exact solver, on each family of problems.

    python benchmarks/transport_families.py [--size 400] [--ott Images Band]

`ipot` is timed with a `tolerance` of 0.1% of the optimum, and with its default, which also waits for the plan. OTT gets
the fastest setting, of a grid of epsilons, momenta and its two modes, whose plan costs within 0.1% of the optimum at
its default threshold on the marginals. A setting times out after six times the duration of `ipot`. First calls, which
compile, are timed separately on a small shape.
"""

import itertools
import math
from functools import partial

import families
import jax
import jax.numpy as jnp
import numpy as np
from harness import create_parser, print_report
from ott.geometry.geometry import Geometry
from ott.problems.linear.linear_problem import LinearProblem
from ott.solvers.linear.acceleration import Momentum
from ott.solvers.linear.sinkhorn import Sinkhorn

from corrkg_jax.tools.benchmark.timing import time_call, time_repeatedly
from corrkg_jax.transport import ipot

SEED = 7
TIMEOUT_FACTOR = 6
MAX_RELATIVE_ERROR = 1e-3
MAX_ITERATIONS = 10**5
RELATIVE_EPSILONS = (0.1, 0.05, 0.025, 0.012, 0.006, 0.003)
"""Relative to the optimum minus the cost of the row minima."""
MOMENTA = (1.0, 1.8)
PEER_PACKAGES = ("ott-jax", "pot")


@partial(jax.jit, static_argnums=(0, 1))
def solve_with_sinkhorn(is_log_domain, max_iterations, epsilon, momentum, cost, mu, nu):
    solver = Sinkhorn(lse_mode=is_log_domain, momentum=Momentum(value=momentum), max_iterations=max_iterations)
    geometry = Geometry(jnp.minimum(cost, families.MAX_FINITE_COST), epsilon=epsilon)
    output = solver(LinearProblem(geometry, mu, nu))
    return output.primal_cost, output.converged


def call_blocking(function, *arguments):
    return jax.block_until_ready(function(*arguments))


def estimate_iterations_within(timeout_seconds, is_log_domain, cost_scale, problem):
    """Extrapolate from 100 Sinkhorn iterations how many fit into `timeout_seconds`, rounded up to a multiple of 10."""
    run_trial = partial(call_blocking, solve_with_sinkhorn, is_log_domain, 100, cost_scale / 100, 1.0, *problem)
    run_trial()
    _, trial_seconds = time_call(run_trial)
    return min(10 * math.ceil(10 * timeout_seconds / trial_seconds), MAX_ITERATIONS)


def time_fastest_sinkhorn(problem, exact_distance, timeout_seconds):
    """Return the seconds of the fastest accurate setting, or infinity if every setting times out or is inaccurate."""
    cost, mu, _ = problem
    cost_scale = exact_distance - float(cost.min(axis=1) @ mu)
    min_seconds = math.inf
    for is_log_domain in (False, True):
        iterations = estimate_iterations_within(min(min_seconds, timeout_seconds), is_log_domain, cost_scale, problem)
        solve = partial(call_blocking, solve_with_sinkhorn, is_log_domain, iterations)
        solve(cost_scale, 1.0, *problem)
        for relative_epsilon, momentum in itertools.product(RELATIVE_EPSILONS, MOMENTA):
            result, seconds = time_call(partial(solve, relative_epsilon * cost_scale, momentum, *problem))
            distance, is_converged = result
            if is_converged and abs(distance / exact_distance - 1) <= MAX_RELATIVE_ERROR:
                min_seconds = min(min_seconds, seconds)
    return min_seconds


def measure_first_calls():
    """Return a report row for each solver, with the durations of its first calls on two similar shapes."""

    def time_first_call(solve, row_count):
        problem = map(np.float32, families.generate_forbidden_entries(row_count, 19, forbidden_cost=1))
        return time_call(partial(call_blocking, solve, *problem))[1]

    time_first_call(jax.jit(lambda *arrays: arrays), 2)  # Initializes the backend.
    solvers = {
        "ipot": ipot,
        "ipot under jit": jax.jit(ipot),
        "OTT under jit": partial(solve_with_sinkhorn, True, 2000, 0.1, 1.0),
    }
    return [
        {"First call, s": name, "33x19": time_first_call(solve, 33), "then 40x19": time_first_call(solve, 40)}
        for name, solve in solvers.items()
    ]


def generate_problems(size):
    """Yield (name, problem) for each family, with about `size` rows and columns."""
    for dimension in (1, 2, 3, 50):
        yield f"Clouds in {dimension}-D", families.generate_point_clouds(size, dimension, SEED)
    yield "Images", families.generate_images(math.isqrt(size), SEED)
    yield "Band", families.generate_banded_problem(size, size // 50, SEED)
    yield "A fifth forbidden", families.generate_forbidden_entries(size, size, seed=SEED)


def measure_problem(name, problem, should_run_ott):
    problem = jax.device_put([np.float32(array) for array in problem])
    exact_distance, pot_seconds = time_call(partial(families.compute_exact_distance, *problem))

    def time_ipot(**options):
        solve = partial(call_blocking, partial(ipot, **options), *problem)
        solve()
        return time_repeatedly(solve, min_run_count=1)

    solution, timing = time_ipot(tolerance=MAX_RELATIVE_ERROR * exact_distance, iterations=MAX_ITERATIONS)
    default_solution, default_timing = time_ipot()
    timeout_seconds = TIMEOUT_FACTOR * timing.median
    return {
        "Problem": name,
        "Steps": int(solution.iterations),
        "Error": float(solution.distance) / exact_distance - 1,
        "ipot, s": timing.median,
        "Default steps": int(default_solution.iterations),
        "Default, s": default_timing.median,
        "POT, s": pot_seconds,
        "OTT, s": time_fastest_sinkhorn(problem, exact_distance, timeout_seconds) if should_run_ott else "",
    }


def main():
    parser = create_parser(__doc__)
    parser.add_argument("--size", type=int, default=400)
    parser.add_argument("--ott", nargs="*", default=[""], help="run OTT only on the problems whose names contain these")
    options = parser.parse_args()
    print_report(measure_first_calls(), PEER_PACKAGES)
    families.compute_exact_distance(*families.generate_point_clouds(2, 1))  # Excludes the import of POT from its time.
    rows = []
    for name, problem in generate_problems(options.size):
        rows.append(measure_problem(name, problem, any(substring in name for substring in options.ott)))
        print(rows[-1], flush=True)
    print_report(rows, PEER_PACKAGES)


if __name__ == "__main__":
    main()
