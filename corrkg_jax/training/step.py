"""The compiled training step and validation step."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax

from corrkg_jax.models.checkpoint.adapter import LORA_B_SUFFIX
from corrkg_jax.models.layers import Weights
from corrkg_jax.runtime.compilation import jit_with_cpu_options
from corrkg_jax.runtime.sharding import place_on_devices
from corrkg_jax.training.config import TrainSettings
from corrkg_jax.training.data.packing import PackedBatch
from corrkg_jax.training.objective import LossSums, Objective, count_tokens_and_documents
from corrkg_jax.training.optimizer import build_optimizer, build_schedule

_ROW_AXIS = 1
"""The axis of a batch that is sharded over the devices. Axis 0 is the microbatch."""


class TrainState(NamedTuple):
    weights: Weights
    """The trainable weights: the model's or an adapter's factors, and the span head's."""
    optimizer_state: Any


def _sum_over_microbatches(function: Callable[[Array, PackedBatch], Any], batch: PackedBatch) -> Any:
    """Sum `function(microbatch_index, microbatch)`, with one microbatch's activations in memory at a time."""
    microbatch_count = len(batch.source.token_ids)
    first_microbatch = jax.tree.map(lambda array: array[0], batch)
    if microbatch_count == 1:
        return function(jnp.int32(0), first_microbatch)

    def accumulate(total: Any, arguments: tuple[Array, PackedBatch]) -> tuple[Any, None]:
        return jax.tree.map(jnp.add, total, function(*arguments)), None

    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(function, jnp.int32(0), first_microbatch))
    return lax.scan(accumulate, zeros, (jnp.arange(microbatch_count), batch))[0]


class TrainStep:
    """Minimizes `objective` over `step_count` steps. An adapter's B factors are multiplied by `adapter_scale`."""

    def __init__(
        self,
        objective: Objective,
        settings: TrainSettings,
        step_count: int,
        trainable_weights: Weights,
        adapter_scale: float = 1.0,
        head_learning_rate: float | None = None,
    ) -> None:
        self._objective = objective
        self._mesh = mesh = objective.mesh
        self._adapter_scale = adapter_scale
        self._schedule = build_schedule(settings, step_count)
        self._optimizer = build_optimizer(settings, head_learning_rate)

        def choose_optimizer_sharding(array: jax.ShapeDtypeStruct) -> jax.sharding.Sharding:
            return mesh.shard_first_divisible_axis(array.shape) if settings.shard_optimiser else mesh.replicated

        shapes = jax.eval_shape(self._create_state, trainable_weights)
        shardings = TrainState(
            jax.tree.map(lambda _: mesh.replicated, shapes.weights),
            jax.tree.map(choose_optimizer_sharding, shapes.optimizer_state),
        )
        self.abstract_state: TrainState = jax.tree.map(
            lambda array, sharding: jax.ShapeDtypeStruct(array.shape, array.dtype, sharding=sharding), shapes, shardings
        )
        self._jitted_create_state = jax.jit(self._create_state, out_shardings=shardings, donate_argnums=0)
        self._jitted_update = jit_with_cpu_options(
            self._update_state, out_shardings=(shardings, mesh.replicated), donate_argnums=0
        )
        self._jitted_loss_sums = jit_with_cpu_options(self._compute_loss_sums, out_shardings=mesh.replicated)

    def initialize_state(self, host_weights: Weights) -> TrainState:
        return self._jitted_create_state(place_on_devices(host_weights, self._mesh.replicated))

    def run_step(
        self,
        state: TrainState,
        frozen_weights: Weights,
        host_batch: PackedBatch,
        seed: int,
        step: int,
        should_stop: bool = False,
    ) -> tuple[TrainState, dict[str, Array]]:
        """Dispatch the update that follows `step` completed ones, without waiting for it. `state` is donated.

        The metric "stop" is `should_stop` reduced over all processes, so that every process reads the same flag.
        """
        batch = place_on_devices(host_batch, self._mesh.shard_axis(_ROW_AXIS))
        stop_flags = place_on_devices(np.full(self._mesh.device_count, should_stop), self._mesh.shard_axis(0))
        if jax.default_backend() == "cpu":  # Otherwise the temporary buffers of two steps would be allocated at once.
            jax.block_until_ready(state)
        return self._jitted_update(state, frozen_weights, batch, np.uint32(seed), np.int32(step), stop_flags)

    def evaluate_batch(self, weights: Weights, frozen_weights: Weights, host_batch: PackedBatch) -> LossSums:
        """Return the loss sums without dropout, on the host."""
        batch = place_on_devices(host_batch, self._mesh.shard_axis(_ROW_AXIS))
        return jax.device_get(self._jitted_loss_sums(weights, frozen_weights, batch))

    def _create_state(self, weights: Weights) -> TrainState:
        return TrainState(weights, self._optimizer.init(weights))

    def _merge_weights(self, weights: Weights, frozen_weights: Weights) -> Weights:
        scaled_weights = {
            name: array * self._adapter_scale if name.endswith(LORA_B_SUFFIX) else array
            for name, array in weights.items()
        }
        return {**frozen_weights, **scaled_weights}

    def _compute_loss_sums(self, weights: Weights, frozen_weights: Weights, batch: PackedBatch) -> LossSums:
        def compute_microbatch_sums(_: Array, microbatch: PackedBatch) -> LossSums:
            return self._objective.compute_loss_sums(self._merge_weights(weights, frozen_weights), microbatch)

        return _sum_over_microbatches(compute_microbatch_sums, batch)

    def _update_state(
        self,
        state: TrainState,
        frozen_weights: Weights,
        batch: PackedBatch,
        seed: Array,
        step: Array,
        stop_flags: Array,
    ) -> tuple[TrainState, dict[str, Array]]:
        """Apply one optimizer update, unless the loss or its gradient is not finite."""
        step_key = jax.random.fold_in(jax.random.key(seed), step)
        token_count, document_count = count_tokens_and_documents(batch)

        def compute_loss(weights: Weights, index: Array, microbatch: PackedBatch) -> tuple[Array, dict[str, Array]]:
            all_weights = self._merge_weights(weights, frozen_weights)
            sums = self._objective.compute_loss_sums(all_weights, microbatch, jax.random.fold_in(step_key, index))
            # Dividing by the counts of the entire batch makes the microbatches' losses add up to its loss.
            losses = self._objective.reduce_losses(
                sums._replace(token_count=token_count, document_count=document_count)
            )
            return losses["loss"], losses

        def compute_gradients(index: Array, microbatch: PackedBatch) -> tuple[Weights, dict[str, Array]]:
            return jax.grad(compute_loss, has_aux=True)(state.weights, index, microbatch)

        gradients, losses = _sum_over_microbatches(compute_gradients, batch)
        gradient_norm = optax.tree.norm(gradients)
        learning_rate = jnp.asarray(self._schedule(step))
        updates, optimizer_state = self._optimizer.update(
            gradients, state.optimizer_state, state.weights, learning_rate=learning_rate
        )
        new_state = TrainState(optax.apply_updates(state.weights, updates), optimizer_state)
        is_finite = jnp.isfinite(jnp.stack([gradient_norm, losses["loss"], learning_rate])).all()
        metrics = losses | {
            "gradient_norm": gradient_norm,
            "learning_rate": learning_rate,
            "skipped": ~is_finite,
            "stop": stop_flags.any(),
        }
        return optax.tree.where(is_finite, new_state, state), metrics
