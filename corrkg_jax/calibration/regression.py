"""Ridge-regularized logistic regression on the candidates of labelled documents."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import expit

from corrkg_jax.calibration.samples import CalibrationSample
from corrkg_jax.ranking.features import compute_feature_matrix

_SOLVER_TOLERANCE = 1e-12
_WEIGHT_DECIMALS = 6


def fit_logistic_regression(features: np.ndarray, labels: np.ndarray, prior: np.ndarray, ridge: float) -> np.ndarray:
    """Return the weights [feature] that minimize the NLL of `labels` plus `ridge` / 2 * |weights - `prior`|^2.

    `features` is [example, feature]. The penalty keeps the optimum finite for few or separable examples.
    """
    from scipy.optimize import root  # Slow to import.

    def compute_gradient_and_hessian(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probabilities = expit(features @ weights)
        variances = probabilities * (1 - probabilities)
        gradient = features.T @ (probabilities - labels) + ridge * (weights - prior)
        hessian = features.T @ (features * variances[:, None]) + ridge * np.eye(len(weights))
        return gradient, hessian

    # The loss is strictly convex, so its minimum is the gradient's only root. A minimizer, which compares losses,
    # would resolve the weights only to the square root of the machine epsilon.
    return root(compute_gradient_and_hessian, np.zeros(len(prior)), jac=True, method="lm", tol=_SOLVER_TOLERANCE).x


def fit_feature_weights(
    samples: Sequence[CalibrationSample], is_present: bool, prior: Mapping[str, float], ridge: float
) -> dict[str, float]:
    """Fit the weights of the features in `prior` to the present, or to the absent, candidates of `samples`.

    Candidates that the model did not propose never pass a threshold, so they are excluded.
    """
    feature_blocks, label_blocks = [], []
    for sample in samples:
        candidates = sample.table.candidates
        mask = np.array(
            [candidate.is_proposed and candidate.is_present == is_present for candidate in candidates], bool
        )
        feature_blocks.append(compute_feature_matrix(sample.table, prior)[mask])
        label_blocks.append(sample.is_correct[mask])
    prior_weights = np.array(list(prior.values()))
    weights = fit_logistic_regression(
        np.concatenate(feature_blocks), np.concatenate(label_blocks), prior_weights, ridge
    )
    return dict(zip(prior, weights.round(_WEIGHT_DECIMALS).tolist(), strict=True))
