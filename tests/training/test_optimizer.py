import numpy as np
import pytest

from corrkg_jax.training.config import TrainSettings
from corrkg_jax.training.optimizer import build_optimizer, build_schedule

pytestmark = pytest.mark.jax


@pytest.mark.parametrize(
    ("warmup_steps", "steps", "expected"),
    [(4, [0, 3, 4, 9, 14], [0.25, 1, 1, 0.5, 0]), (0, [0, 7], [1, 0.5]), (20, [0, 13], [0.05, 0.7])],
)
def test_schedule_has_linear_warmup_and_cosine_decay(warmup_steps, steps, expected):
    schedule = build_schedule(TrainSettings(learning_rate=1, warmup_steps=warmup_steps), step_count=14)
    np.testing.assert_allclose(schedule(np.array(steps)), expected, atol=1e-6)


def test_optimizer_scales_the_head_rate_and_decays_only_matrices():
    """Adam's first direction is the sign of the gradient."""
    weights = {"fc1.weight": np.ones((1, 1), "f4"), "fc1.bias": np.ones(1, "f4"), "head.mix.bias": np.ones(1, "f4")}
    optimizer = build_optimizer(TrainSettings(learning_rate=0.1, weight_decay=0.5), head_learning_rate=0.3)
    updates, _ = optimizer.update(weights, optimizer.init(weights), weights, learning_rate=0.01)
    actual = {name: update.item() for name, update in updates.items()}
    assert actual == pytest.approx({"fc1.weight": -0.015, "fc1.bias": -0.01, "head.mix.bias": -0.03}, rel=1e-4)
