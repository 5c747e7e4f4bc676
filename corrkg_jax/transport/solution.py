"""The result of `ipot`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import jax
from jax import Array

from corrkg_jax.transport.derivatives import forbid_derivative

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Solution:
    """A feasible plan and feasible dual potentials, which prove distance - gap <= optimum <= distance, to rounding.

    This is a pytree, and every array has the problem's batch axes. Unless `ipot` was given an `epsilon`,
    differentiating through `plan`, `f` or `g` raises TypeError.

    Attributes:
        distance: [...], the objective at `plan`, including any entropy term.
        gap: [...], the duality gap. Its derivative is defined as zero.
        converged: [...], whether `gap` is within `tolerance`, or else whether the relative stopping rule is met.
        infeasible: [...], whether every plan was proved to have an infinite cost.
        iterations: [...], the number of steps taken, over all restarts.
    """

    distance: Float[Array, "*batch"]
    gap: Float[Array, "*batch"]
    converged: Bool[Array, "*batch"]
    infeasible: Bool[Array, "*batch"]
    iterations: Int[Array, "*batch"]
    _plan: Array
    _f: Array
    _g: Array
    _is_entropic: bool = field(default=False, metadata={"static": True})

    def _guard_derivative(self, array: Array) -> Array:
        return array if self._is_entropic else forbid_derivative(array)

    @property
    def plan(self) -> Float[Array, "*batch m n"]:
        """The transport plan, with row sums `mu` and column sums `nu`. It is the gradient of `distance` in `cost`."""
        return self._guard_derivative(self._plan)

    @property
    def f(self) -> Float[Array, "*batch m"]:
        """The row potential, which is the gradient of `distance` in `mu`.

        f_i + g_j <= cost_ij, and <f, mu> = <g, nu> = (distance - gap) / 2.
        """
        return self._guard_derivative(self._f)

    @property
    def g(self) -> Float[Array, "*batch n"]:
        """The column potential, which is the gradient of `distance` in `nu`."""
        return self._guard_derivative(self._g)
