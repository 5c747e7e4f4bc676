"""The losses against the paper's equations in float64, solved for each document with POT's exact solver."""

from functools import partial

import jax
import numpy as np
import ot
import pytest
from scipy.special import log_softmax, softmax

from corrkg_jax.losses import (
    compute_attention_masses,
    compute_corrkg_loss,
    compute_cosine_cost,
    compute_expected_embeddings,
    compute_token_nll,
    compute_transport_loss,
)

pytestmark = pytest.mark.jax

ITERATIONS = 3000
# The last two rows have no target, so they are padding.
SOURCE_MASK = np.arange(9)[None] < np.array([9, 5, 3, 0])[:, None]
TARGET_MASK = np.arange(6)[None] < np.array([4, 6, 0, 0])[:, None]
DOCUMENT_COUNT = 2
VOCAB_SIZE = 13
DIFFERENTIABLE_INPUTS = ("logits", "cross_attention", "embedding_matrix")


@pytest.fixture(scope="module")
def inputs():
    """The arguments of `compute_corrkg_loss`. The cross-attention is positive for padding too."""
    rng = np.random.default_rng(0)
    return {
        "logits": 3 * rng.normal(size=(*TARGET_MASK.shape, VOCAB_SIZE)),
        "cross_attention": softmax(rng.normal(size=(4, 2, 6, 9)), axis=-1),
        "embedding_matrix": rng.normal(size=(VOCAB_SIZE, 5)),
        "source_ids": rng.integers(VOCAB_SIZE, size=SOURCE_MASK.shape),
        "target_ids": np.where(TARGET_MASK, rng.integers(VOCAB_SIZE, size=TARGET_MASK.shape), -100),
        "source_mask": SOURCE_MASK.astype(int),
        "target_mask": TARGET_MASK,
    }


def compute_reference_metrics(inputs, masses="attention", nll_reduction="mean"):
    token_nlls, distances = [], []
    embeddings = inputs["embedding_matrix"]
    for index in range(DOCUMENT_COUNT):
        source_length, target_length = SOURCE_MASK[index].sum(), TARGET_MASK[index].sum()
        source_ids, target_ids = (
            inputs["source_ids"][index, :source_length],
            inputs["target_ids"][index, :target_length],
        )
        log_probabilities = log_softmax(inputs["logits"][index, :target_length], axis=-1)
        token_nlls.extend(-log_probabilities[np.arange(target_length), target_ids])
        attention = inputs["cross_attention"][index, :, :target_length, :source_length].mean(axis=(0, 1))
        source_masses = attention / attention.sum() if masses == "attention" else ot.unif(source_length)
        cost = ot.dist(embeddings[source_ids], np.exp(log_probabilities) @ embeddings, metric="cosine")
        distances.append(ot.emd2(source_masses, ot.unif(target_length), cost))
    nll = np.mean(token_nlls) if nll_reduction == "mean" else np.sum(token_nlls) / DOCUMENT_COUNT
    return {"nll": nll, "transport": np.mean(distances)}


@jax.jit
def compute_loss_and_gradients(inputs, transport_weight):
    """Return the loss, the metrics and the gradients. One compiled program serves every `transport_weight`."""

    def compute_loss(inputs):
        return compute_corrkg_loss(**inputs, transport_weight=transport_weight, iterations=ITERATIONS)

    (loss, metrics), gradients = jax.value_and_grad(compute_loss, has_aux=True, allow_int=True)(inputs)
    return loss, metrics, {name: gradients[name] for name in DIFFERENTIABLE_INPUTS}


@pytest.mark.slow
def test_corrkg_loss_matches_pot(inputs):
    loss, actual, _ = jax.device_get(compute_loss_and_gradients(inputs, 0.5))
    expected = compute_reference_metrics(inputs)
    assert actual == pytest.approx(expected, rel=1e-4)
    assert loss == pytest.approx(expected["nll"] + 0.5 * expected["transport"], rel=1e-5)


@pytest.mark.slow
def test_corrkg_loss_with_uniform_masses_and_summed_nll_matches_pot(inputs):
    options = {"masses": "uniform", "nll_reduction": "sum"}
    loss, actual = jax.device_get(jax.jit(partial(compute_corrkg_loss, iterations=ITERATIONS, **options))(**inputs))
    expected = compute_reference_metrics(inputs, **options)
    assert actual == pytest.approx(expected, rel=1e-4)
    assert loss == pytest.approx(expected["nll"] + 0.1 * expected["transport"], rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", DIFFERENTIABLE_INPUTS)
def test_transport_gradient_matches_finite_differences_of_pot(inputs, name):
    *_, total_gradients = jax.device_get(compute_loss_and_gradients(inputs, 1.0))
    *_, nll_gradients = jax.device_get(compute_loss_and_gradients(inputs, 0.0))
    actual = total_gradients[name] - nll_gradients[name]
    step_size = 1e-6
    baseline = compute_reference_metrics(inputs)["transport"]
    expected = np.zeros(actual.shape)
    for index in np.ndindex(*actual.shape):
        perturbed = inputs[name].copy()
        perturbed[index] += step_size
        expected[index] = (compute_reference_metrics(inputs | {name: perturbed})["transport"] - baseline) / step_size
    np.testing.assert_allclose(actual, expected, atol=0.01 * np.abs(expected).max())


@pytest.mark.slow
def test_batch_of_only_padding_has_zero_loss_and_gradients(inputs):
    padding_inputs = inputs | {"target_mask": np.zeros_like(TARGET_MASK)}
    loss, _, gradients = jax.device_get(compute_loss_and_gradients(padding_inputs, 1.0))
    assert loss == 0
    for gradient in gradients.values():
        np.testing.assert_array_equal(gradient, 0)


@pytest.mark.slow
def test_transport_loss_gradients_are_pot_plan_and_potential():
    rng = np.random.default_rng(1)
    cost, weights = rng.uniform(0, 2, (4, 9, 6)), rng.uniform(0.5, 2, (4, 9))
    # The third row has a source without a target, and the fourth a target without a source.
    target_mask = TARGET_MASK | (np.arange(4) == 3)[:, None]

    def sum_distances(cost, weights):
        distances = compute_transport_loss(cost, weights, SOURCE_MASK, target_mask, iterations=ITERATIONS)
        return distances.sum(), distances

    gradients, distances = jax.jit(jax.grad(sum_distances, argnums=(0, 1), has_aux=True))(cost, weights)
    expected_distances, expected_plans, expected_weight_gradients = np.zeros(4), np.zeros((4, 9, 6)), np.zeros((4, 9))
    for index in range(DOCUMENT_COUNT):
        sources, targets = slice(SOURCE_MASK[index].sum()), slice(TARGET_MASK[index].sum())
        total_weight = weights[index, sources].sum()
        masses = weights[index, sources] / total_weight
        plan, solver_log = ot.emd(masses, ot.unif(targets.stop), cost[index, sources, targets].copy(), log=True)
        expected_distances[index] = solver_log["cost"]
        expected_plans[index, sources, targets] = plan
        expected_weight_gradients[index, sources] = (solver_log["u"] - solver_log["u"] @ masses) / total_weight
    np.testing.assert_allclose(distances, expected_distances, rtol=1e-4)
    np.testing.assert_allclose(gradients[0], expected_plans, atol=1e-3)
    np.testing.assert_allclose(gradients[1], expected_weight_gradients, atol=1e-3)


def test_attention_masses_average_over_heads_and_real_target_tokens(inputs):
    actual = np.asarray(jax.jit(compute_attention_masses)(inputs["cross_attention"], TARGET_MASK, SOURCE_MASK))
    np.testing.assert_allclose(actual[0], inputs["cross_attention"][0, :, :4].mean(axis=(0, 1)), rtol=1e-5)
    np.testing.assert_allclose(actual.sum(axis=1), [1, 1, 0, 0], rtol=1e-5)
    assert not actual[~SOURCE_MASK].any()


def test_token_nll_and_expected_embeddings_compute_their_own_softmax(inputs):
    logits, target_ids, embeddings = inputs["logits"][1], inputs["target_ids"][1], inputs["embedding_matrix"]
    expected_nll = -log_softmax(logits, axis=-1)[np.arange(len(target_ids)), target_ids]
    np.testing.assert_allclose(jax.jit(compute_token_nll)(logits, target_ids), expected_nll, atol=1e-5)
    actual_embeddings = jax.jit(compute_expected_embeddings)(logits, embeddings)
    np.testing.assert_allclose(actual_embeddings, softmax(logits, axis=-1) @ embeddings, atol=1e-5)


def test_cosine_cost_of_zero_vector_has_finite_gradient():
    compute_value_and_gradient = jax.jit(
        jax.value_and_grad(lambda vector: compute_cosine_cost(vector, np.eye(3)).sum())
    )
    total_cost, gradient = compute_value_and_gradient(np.zeros((1, 3)))
    assert total_cost == 3
    assert np.isfinite(gradient).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"embedding_matrix": np.zeros((16, 5))}, r"embedding_matrix has shape \(16, 5\); expected \[vocab=13, hidden"),
        ({"cross_attention": np.zeros((4, 6, 9))}, r"cross_attention has shape \(4, 6, 9\); expected \[batch=4, head"),
        ({"target_mask": SOURCE_MASK}, r"target_mask has shape \(4, 9\); expected \[batch=4, target=6\]"),
        ({"masses": "learned"}, "masses is 'learned'"),
        ({"nll_reduction": "none"}, "nll_reduction is 'none'"),
    ],
)
def test_corrkg_loss_rejects_invalid_argument(inputs, arguments, message):
    with pytest.raises(ValueError, match=message):
        compute_corrkg_loss(**inputs | arguments)
