"""The learning rate schedule, and AdamW with a separate learning rate for the span head."""

from typing import Any

import optax

from corrkg_jax.models.layers import Weights
from corrkg_jax.models.span_head import HEAD_PREFIX
from corrkg_jax.training.config import TrainSettings


def build_schedule(settings: TrainSettings, step_count: int) -> optax.Schedule:
    """Return a linear warm-up followed by cosine decay (section 4.4), as a function of the completed steps."""
    # Unlike optax's own warm-up, this one counts from 1, so that the first step has a positive rate.
    factor_schedule = optax.join_schedules(
        [
            lambda step: (step + 1) / max(settings.warmup_steps, 1),
            optax.cosine_decay_schedule(1, max(step_count - settings.warmup_steps, 1)),
        ],
        boundaries=[settings.warmup_steps],
    )
    return lambda step: settings.learning_rate * factor_schedule(step)


def _build_decay_mask(weights: Weights) -> dict[str, bool]:
    """As in transformers, biases and normalization gains have no weight decay."""
    return {name: array.ndim == 2 and name.endswith(".weight") for name, array in weights.items()}


def _build_head_mask(weights: Weights) -> dict[str, bool]:
    return {name: name.startswith(HEAD_PREFIX) for name in weights}


def build_optimizer(
    settings: TrainSettings, head_learning_rate: float | None = None
) -> optax.GradientTransformationExtraArgs:
    """Return AdamW on clipped gradients. Its `update` takes the step's `learning_rate` as a keyword argument.

    The schedule is not part of the optimizer's state, because a skipped step advances it and leaves that state
    unchanged. Checkpoints store the state, so its structure must not change.
    """
    adamw_direction = optax.chain(
        optax.clip_by_global_norm(settings.max_gradient_norm),
        optax.scale_by_adam(),
        optax.add_decayed_weights(settings.weight_decay, _build_decay_mask),
    )
    head_factor = (head_learning_rate or settings.learning_rate) / settings.learning_rate

    def update(gradients: Any, state: Any, weights: Any, *, learning_rate: Any) -> tuple[Any, Any]:
        directions, state = adamw_direction.update(gradients, state, weights)
        scaling = optax.chain(
            optax.masked(optax.scale(head_factor), _build_head_mask), optax.scale_by_learning_rate(learning_rate)
        )
        updates, _ = scaling.update(directions, scaling.init(weights))
        return updates, state

    return optax.GradientTransformationExtraArgs(adamw_direction.init, update)
