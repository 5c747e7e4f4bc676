"""Learn a bilinear similarity from matched pairs, by differentiating through an entropic transport plan.

    python examples/learn_matching.py

Each set of items has two views. The second is a rotated, noisy and shuffled copy of the first. The objective is the
mass that the plan assigns to true pairs, so its gradient passes through the plan.
"""

import jax
import jax.numpy as jnp
import numpy as np
import optax

from corrkg_jax.transport import ipot

BATCH_SIZE = 16
ITEM_COUNT = 12
FEATURE_COUNT = 4
ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(FEATURE_COUNT, FEATURE_COUNT)))[0]


def generate_batch(seed):
    """Return both views of each set, and the permutation matrices that mark the true pairs."""
    rng = np.random.default_rng(seed)
    sources = rng.normal(size=(BATCH_SIZE, ITEM_COUNT, FEATURE_COUNT))
    permutations = rng.permuted(np.tile(np.arange(ITEM_COUNT), (BATCH_SIZE, 1)), axis=1)
    true_pairs = np.eye(ITEM_COUNT)[permutations]
    targets = true_pairs.mT @ sources @ ROTATION + 0.1 * rng.normal(size=sources.shape)
    return sources, targets, true_pairs


def compute_matched_mass(weights, sources, targets, true_pairs):
    """Return the mean fraction of the mass that the plans assign to `true_pairs`."""
    plan = ipot(-(sources @ weights) @ targets.mT, epsilon=0.5).plan
    return (plan * true_pairs).sum(axis=(1, 2)).mean()


def train_similarity(step_count=40):
    """Return the matched mass on a held-out batch, before and after training."""
    compute_value_and_gradient = jax.jit(jax.value_and_grad(compute_matched_mass))
    weights = jnp.zeros((FEATURE_COUNT, FEATURE_COUNT))
    optimizer = optax.adam(0.1)
    optimizer_state = optimizer.init(weights)
    test_batch = generate_batch(seed=0)
    initial_mass, _ = compute_value_and_gradient(weights, *test_batch)
    for step in range(step_count):
        _, gradient = compute_value_and_gradient(weights, *generate_batch(seed=1 + step))
        updates, optimizer_state = optimizer.update(-gradient, optimizer_state)
        weights += updates
    final_mass, _ = compute_value_and_gradient(weights, *test_batch)
    return float(initial_mass), float(final_mass)


if __name__ == "__main__":
    print("On true pairs: {:.0%} of the mass before training, {:.0%} after.".format(*train_similarity()))
