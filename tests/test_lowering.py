"""The solver, the training step and the decoder lower for CUDA and for TPU. Lowering needs no such device."""

import runpy
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import samples
import tiny_models
from jax.sharding import Mesh
from ot.ipot import ipot
from training_helpers import InMemoryExamples

from corrkg_jax.inference import decode_steps
from corrkg_jax.inference.runners import create_runners
from corrkg_jax.runtime.sharding import DATA_AXIS, DataParallelMesh
from corrkg_jax.training.config import TrainSettings, TransportSettings
from corrkg_jax.training.data.batching import BatchLoader
from corrkg_jax.training.objective import Objective
from corrkg_jax.training.step import TrainStep
from corrkg_jax.transport import dispatch

pytestmark = [pytest.mark.jax, pytest.mark.slow]

BACKENDS = {"cuda": ("gpu", "NVIDIA H100 80GB HBM3"), "tpu": ("tpu", "TPU v5 lite")}
HAS_KERNEL = (0, 11, 2) <= jax.__version_info__ < (0, 12)
SIMULATED_PLATFORM = jax.make_user_context()
"""Part of the key of JAX's caches, so that other tests do not share traces with these."""


@pytest.fixture
def lower_function(platform, monkeypatch):
    """Trace as on a machine with one accelerator, and return the StableHLO text for `platform`."""
    backend, device_kind = BACKENDS[platform]
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    monkeypatch.setattr(jax, "device_count", lambda: 1)
    monkeypatch.setattr(dispatch, "_get_device_kind", lambda: device_kind)

    def lower_to_text(function, *arguments):
        with SIMULATED_PLATFORM(platform):
            return jax.jit(function).trace(*arguments).lower(lowering_platforms=(platform,)).as_text()

    return lower_to_text


@pytest.mark.parametrize("platform", ["cuda"])
@pytest.mark.parametrize(
    ("shape", "options", "fits_kernel"),
    [
        ((1, 1), {"iterations": 7}, True),
        ((64, 16), {"tolerance": 1e-3}, True),
        ((100, 13), {"iterations": 50}, True),
        ((64, 384), {"iterations": 50}, True),
        ((3072, 8), {"iterations": 50}, True),
        ((512, 48), {"iterations": 50}, True),
        ((512, 49), {"iterations": 50}, False),
    ],
)
def test_kernel_lowers_over_its_range_of_shapes(lower_function, shape, options, fits_kernel):
    text = lower_function(partial(ipot, **options), jax.ShapeDtypeStruct((2, *shape), jnp.float32))
    assert ("mosaic_gpu" in text) == (fits_kernel and HAS_KERNEL)


@pytest.mark.parametrize("platform", BACKENDS)
def test_entropic_partial_gradient_lowers_without_kernel(lower_function):
    compute_gradient = jax.grad(lambda cost: ipot(cost, epsilon=0.1, mass=0.5).plan[0, 0])
    text = lower_function(compute_gradient, np.ones((12, 7), np.float32))
    assert "stablehlo.while" in text
    assert "mosaic_gpu" not in text
    assert "lapack" not in text


@pytest.mark.parametrize("platform", BACKENDS)
def test_training_step_lowers(lower_function, platform, tiny_model):
    sources, targets = (
        [tiny_models.encode_text(tiny_model, text) for text in texts] for texts in (samples.SOURCES, samples.TARGETS)
    )
    batch = BatchLoader(InMemoryExamples(sources, targets), 2, 1, seed=0)[0]
    mesh = DataParallelMesh(Mesh(jax.devices("cpu")[:1], DATA_AXIS))
    objective = Objective(tiny_model.config, "bfloat16", mesh, TransportSettings(), "mean")
    step = TrainStep(objective, TrainSettings(), 10, tiny_model.weights)

    text = lower_function(lambda state: step.run_step(state, {}, batch, seed=0, step=0), step.abstract_state)

    assert "bf16" in text
    assert ("mosaic_gpu" in text) == (platform == "cuda" and HAS_KERNEL)


@pytest.mark.parametrize("platform", BACKENDS)
@pytest.mark.parametrize(("dtype", "fast"), [("bfloat16", False), ("int8", True)])
def test_decoder_lowers(lower_function, tiny_model, dtype, fast):
    runners = create_runners(tiny_model, beam_count=4, fast=fast, dtype=dtype, max_new_tokens=8)
    config, slot_count = runners.decoder.config, 2
    # The imported module's functions keep the CPU's compiler options from their first call.
    steps = runpy.run_path(decode_steps.__file__)

    def decode_batch(weights, encoder_states, lengths, required_token_mask):
        prefilled = steps["prefill"](config, weights, encoder_states, lengths, required_token_mask)
        state = steps["init_decode_state"](config, slot_count)
        state = steps["insert_into_slots"](state, jnp.arange(slot_count), prefilled)
        return steps["advance_searches"](config, weights, state, 0)

    text = lower_function(
        decode_batch,
        runners.encoder.weights.get_replica(jax.devices()[0]),
        np.zeros((slot_count, 16, config.model.d_model), np.float32),
        np.full(slot_count, 16, np.int32),
        np.zeros((slot_count, config.model.padded_vocab_size), bool),
    )

    assert "stablehlo.while" in text
    assert {"bfloat16": "xbf16>", "int8": "xi8>"}[dtype] in text
