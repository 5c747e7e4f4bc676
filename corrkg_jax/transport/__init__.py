"""Batched, differentiable optimal transport by the inexact proximal point method (IPOT). This package needs only JAX.

`steps` is the paper's Algorithm 2. A call to `ipot` reaches it through these modules:

    arguments       validates shapes, fills in default masses and flattens the batch axes
    normalization   rescales the masses to a total of 1, and subtracts the row and column minima from the cost
    iteration       alternates `steps` and `bounds` until the rule in `stopping` is met
    bounds          makes an iterate's potentials feasible, and `rounding` its plan
    derivatives     attaches the distance's derivative; `implicit` attaches those of an entropic plan
"""

from corrkg_jax.transport.solution import Solution
from corrkg_jax.transport.solver import ipot

__all__ = ["Solution", "ipot"]
