"""The logistic regression, against direct minimization of its loss."""

import numpy as np
import pytest
from scipy.optimize import minimize

from corrkg_jax.calibration.regression import fit_logistic_regression


@pytest.mark.parametrize(
    ("prior", "ridge", "noise_scale"), [([0, 0, 0, 0], 1, 1), ([2, 0, -1, 1], 5, 1), ([0, 0, 0, 0], 1, 0)]
)
def test_fit_minimizes_the_penalized_loss(prior, ridge, noise_scale):
    generator = np.random.default_rng(0)
    features = generator.normal(size=(300, 4))
    labels = features @ [1, -2, 0, 3] + noise_scale * generator.logistic(size=300) > 0

    def compute_loss(weights):
        logits = features @ weights
        return (np.logaddexp(0, logits) - labels * logits).sum() + ridge * ((weights - prior) ** 2).sum() / 2

    expected = minimize(compute_loss, np.zeros(4)).x
    np.testing.assert_allclose(fit_logistic_regression(features, labels, np.array(prior), ridge), expected, atol=1e-4)


def test_fit_without_examples_returns_the_prior():
    prior = np.array([-6.0, 3.0])
    np.testing.assert_allclose(fit_logistic_regression(np.zeros((0, 2)), np.zeros(0, bool), prior, 5), prior)
