"""Keyphrase precision, recall and F1 under the protocol of Chan et al. (2019), which the paper follows."""

from typing import TYPE_CHECKING

from corrkg_jax.lazy import create_lazy_getattr

if TYPE_CHECKING:
    from corrkg_jax.evaluation.api import evaluate_keyphrases

__all__ = ["evaluate_keyphrases"]

__getattr__ = create_lazy_getattr(__name__, {"evaluate_keyphrases": "api"})
