"""Move a distant Gaussian point cloud onto a spiral by gradient descent on the transport distance.

python examples/fit_point_cloud.py figure.png      # the figure needs matplotlib
"""

import sys

import jax
import jax.numpy as jnp
from ot.ipot import ipot

LEARNING_RATE = 0.1
INITIAL_OFFSET = -30.0
"""On both axes. The spiral's radius is 1."""


def create_spiral(point_count):
    angle = jnp.sqrt(jnp.linspace(0.02, 1, point_count)) * 4 * jnp.pi
    return jnp.stack([jnp.cos(angle), jnp.sin(angle)], axis=1) * angle[:, None] / (4 * jnp.pi)


def compute_distance(points, target):
    cost = jnp.square(points[:, None] - target[None, :]).sum(axis=-1)
    return ipot(cost).distance


@jax.jit
def update_points(points, target):
    distance, gradient = jax.value_and_grad(compute_distance)(points, target)
    # Each point has mass 1 / len(points), and its gradient is proportional to that.
    return points - LEARNING_RATE * len(points) * gradient, distance


def fit_points(target, step_count=50):
    """Return a list of (points, distance): the initial state, and the state after each step."""
    points = 0.2 * jax.random.normal(jax.random.key(0), target.shape) + INITIAL_OFFSET
    history = []
    for _ in range(step_count + 1):
        new_points, distance = update_points(points, target)
        history.append((points, float(distance)))
        points = new_points
    return history


def plot_history(target, history, output_path):
    from matplotlib import pyplot

    figure, subplots = pyplot.subplots(1, 4, figsize=(10, 2.8), layout="constrained")
    for axes, step in zip(subplots, (0, 12, 20, len(history) - 1), strict=True):
        points, distance = history[step]
        axes.scatter(*target.T, s=22, color="0.8")
        axes.scatter(*points.T, s=6, color="tab:blue")
        axes.set(title=f"step {step}: {distance:.3g}", aspect="equal")
    figure.savefig(output_path, dpi=90)


if __name__ == "__main__":
    target = create_spiral(200)
    history = fit_points(target)
    print(f"The distance fell from {history[0][1]:.3g} to {history[-1][1]:.3g}.")
    if len(sys.argv) > 1:
        plot_history(target, history, sys.argv[1])
