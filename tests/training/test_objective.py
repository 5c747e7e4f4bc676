"""The packed, sharded objective against the paper's equations and against the public loss on padded batches."""

from dataclasses import replace
from functools import cache

import jax
import numpy as np
import ot
import pytest
import samples
import tiny_models
from jax.sharding import Mesh
from scipy.special import log_softmax
from training_helpers import InMemoryExamples

from corrkg_jax.losses import compute_corrkg_loss
from corrkg_jax.models import Bart
from corrkg_jax.runtime.sharding import DATA_AXIS, DataParallelMesh
from corrkg_jax.training.config import TransportSettings
from corrkg_jax.training.data.batching import BatchLoader
from corrkg_jax.training.objective import Objective

pytestmark = pytest.mark.slow

SOURCES = [*samples.SOURCES, "Basalt erosion.", "Reef surveys by drone.", "Ice."]
TARGETS = [*samples.TARGETS, " basalt", " reefs; drones", " ice"]
ITERATIONS = 1000
CROSS_ATTENTION_LAYER = "decoder.layers.1.encoder_attn"


def build_microbatch(bundle, device_count=1, document_count=None):
    sources, targets = (
        [tiny_models.encode_text(bundle, text) for text in texts[:document_count]] for texts in (SOURCES, TARGETS)
    )
    batch = BatchLoader(InMemoryExamples(sources, targets), 8, device_count, seed=0)[0]
    return jax.tree.map(lambda array: array[0], batch)


def build_loss_function(config, device_count=1, nll_reduction="mean", **transport_settings):
    """Return a jitted function from weights and a microbatch to the losses."""
    mesh = DataParallelMesh(Mesh(jax.devices("cpu")[:device_count], DATA_AXIS))
    transport = TransportSettings(iterations=ITERATIONS, **transport_settings)
    objective = Objective(config, "float32", mesh, transport, nll_reduction)
    return jax.jit(
        lambda weights, microbatch: objective.reduce_losses(objective.compute_loss_sums(weights, microbatch)),
        in_shardings=(mesh.replicated, mesh.shard_axis(0)),
    )


@cache
def build_gradient_function(config, device_count, nll_reduction, masses):
    """Return a function that gives the losses and the gradient of one of them. All losses share one compilation."""
    compute_losses = build_loss_function(config, device_count, nll_reduction, masses=masses)

    @jax.jit
    def compute_vjp(weights, microbatch, cotangents):
        losses, pull_back = jax.vjp(lambda weights: compute_losses(weights, microbatch), weights)
        return losses, pull_back(cotangents)[0]

    def compute_losses_and_gradients(weights, microbatch, loss_name="loss"):
        cotangents = {name: np.float32(name == loss_name) for name in ("loss", "likelihood", "transport")}
        return jax.device_get(compute_vjp(weights, microbatch, cotangents))

    return compute_losses_and_gradients


def compute_reference_losses(bundle, masses="attention", has_markers=True):
    """Return the token NLLs and the mean transport loss, by the paper's equations and POT's exact solver."""
    token_nlls, distances = [], []
    embeddings = np.asarray(bundle.weights["shared.weight"][: bundle.config.vocab_size], float)
    for source, target in zip(SOURCES, TARGETS, strict=True):
        source_ids, target_ids = tiny_models.encode_text(bundle, source), tiny_models.encode_text(bundle, target)
        logits, attention = tiny_models.run_forward_pass(bundle, source_ids, target_ids)
        log_probabilities = log_softmax(logits.astype(float), axis=1)
        token_nlls.extend(-log_probabilities[np.arange(len(target_ids)), target_ids])
        source_masses = attention.astype(float).mean(axis=(0, 1)) if masses == "attention" else np.ones(len(source_ids))
        cost = ot.dist(embeddings[source_ids], np.exp(log_probabilities) @ embeddings, metric="cosine")
        if not has_markers:
            source_masses, cost = source_masses[1:-1], cost[1:-1, 1:-1].copy()
        distances.append(ot.emd2(source_masses / source_masses.sum(), ot.unif(cost.shape[1]), cost))
    return np.array(token_nlls), np.mean(distances)


def assert_trees_close(actual, expected):
    jax.tree.map(lambda left, right: np.testing.assert_allclose(left, right, atol=2e-5), actual, expected)


def test_nll_matches_the_recorded_loss_of_transformers(tiny_model):
    compute_losses = build_loss_function(tiny_model.config, weight=0)
    actual = compute_losses(tiny_model.weights, build_microbatch(tiny_model, document_count=1))["loss"]
    expected = np.load(tiny_models.RECORDED_DIRECTORY / "forward.npz")["tiny/loss"]
    assert float(actual) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("masses", "nll_reduction", "has_markers"),
    [("attention", "mean", True), ("uniform", "sum", True), ("attention", "sum", False)],
)
def test_packed_losses_match_the_equations_of_the_paper(tiny_model, masses, nll_reduction, has_markers):
    microbatch = build_microbatch(tiny_model)
    assert len(microbatch.source.token_ids) < len(SOURCES)
    if has_markers:  # Other tests compile these functions too.
        actual, _ = build_gradient_function(tiny_model.config, 1, nll_reduction, masses)(tiny_model.weights, microbatch)
    else:
        compute_losses = build_loss_function(tiny_model.config, 1, nll_reduction, masses=masses, markers=False)
        actual = jax.device_get(compute_losses(tiny_model.weights, microbatch))
    token_nlls, expected_transport = compute_reference_losses(tiny_model, masses, has_markers)
    expected_nll = token_nlls.mean() if nll_reduction == "mean" else token_nlls.sum() / len(SOURCES)
    assert actual["likelihood"] == pytest.approx(expected_nll, rel=1e-5)
    assert actual["transport"] == pytest.approx(expected_transport, rel=2e-4)
    assert actual["loss"] == pytest.approx(expected_nll + 0.1 * expected_transport, rel=1e-5)


@pytest.mark.parametrize("weight_name", [f"{CROSS_ATTENTION_LAYER}.q_proj.weight", "shared.weight"])
def test_transport_gradient_matches_finite_differences(tiny_model, weight_name):
    compute_gradients = build_gradient_function(tiny_model.config, 1, "mean", "attention")
    gradient = compute_gradients(tiny_model.weights, build_microbatch(tiny_model), "transport")[1][weight_name]
    gradient_norm = np.linalg.norm(gradient)

    def compute_perturbed_loss(step_size):
        perturbed_weight = tiny_model.weights[weight_name] + step_size * gradient / gradient_norm
        bundle = replace(tiny_model, weights=tiny_model.weights | {weight_name: perturbed_weight})
        return compute_reference_losses(bundle)[1]

    step_size = 3e-3
    slope = (compute_perturbed_loss(step_size) - compute_perturbed_loss(-step_size)) / (2 * step_size)
    assert slope == pytest.approx(gradient_norm, rel=0.03)


def test_transport_gradient_flows_through_the_attention_masses(tiny_model):
    """With a zero output projection, the last cross-attention affects the loss only through the masses."""
    weights = tiny_model.weights | {f"{CROSS_ATTENTION_LAYER}.out_proj.weight": np.zeros((32, 32), "f4")}

    def compute_query_gradient_norm(nll_reduction, masses):
        compute_gradients = build_gradient_function(tiny_model.config, 1, nll_reduction, masses)
        _, gradients = compute_gradients(weights, build_microbatch(tiny_model), "transport")
        return np.linalg.norm(gradients[f"{CROSS_ATTENTION_LAYER}.q_proj.weight"])

    assert compute_query_gradient_norm("sum", "uniform") == 0
    assert compute_query_gradient_norm("mean", "attention") > 1e-3


def test_loss_and_gradients_are_independent_of_padding_tokens_and_device_count(tiny_model):
    def replace_padding(sequences, token_id):
        return sequences._replace(token_ids=np.where(sequences.segment_ids < 0, token_id, sequences.token_ids))

    results = []
    for device_count, padding_id in ((1, 9), (4, 36)):
        microbatch = build_microbatch(tiny_model, device_count)
        microbatch = microbatch._replace(
            source=replace_padding(microbatch.source, padding_id), target=replace_padding(microbatch.target, padding_id)
        )
        compute_gradients = build_gradient_function(tiny_model.config, device_count, "mean", "attention")
        results.append(compute_gradients(tiny_model.weights, microbatch))
    assert_trees_close(*results)


@pytest.mark.jax
def test_packed_sharded_loss_and_gradients_equal_compute_corrkg_loss(tiny_model):
    source_ids, source_mask = tiny_model.tokenizer.encode_padded(SOURCES, 96)
    target_ids, target_mask = tiny_model.tokenizer.encode_padded(TARGETS, 40)
    inputs = source_ids, target_ids, source_mask, target_mask

    def compute_padded_loss(weights):
        model = Bart(tiny_model.config, weights)
        output = model(*inputs)
        return compute_corrkg_loss(
            output.logits, output.cross_attention, model.embedding_matrix, *inputs, iterations=ITERATIONS
        )

    compute_expected = jax.jit(jax.value_and_grad(compute_padded_loss, has_aux=True))
    (loss, terms), expected_gradients = compute_expected(tiny_model.weights)
    compute_actual = build_gradient_function(tiny_model.config, 4, "mean", "attention")
    actual_losses, actual_gradients = compute_actual(tiny_model.weights, build_microbatch(tiny_model, 4))
    assert_trees_close(actual_losses, {"loss": loss, "likelihood": terms["nll"], "transport": terms["transport"]})
    assert_trees_close(actual_gradients, expected_gradients)
