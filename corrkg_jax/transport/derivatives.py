"""The envelope theorem: d distance = <plan, d cost> + <f, d mu> + <g, d nu> at the optimum.

Without entropy, the plan and the potentials are discontinuous in the inputs. Their tangents are marked as undefined,
so that using one raises an error instead of returning a wrong derivative.
"""

from typing import Any, NoReturn

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir


def _raise_not_differentiable() -> NoReturn:
    raise TypeError(
        "Only ipot's `distance` can be differentiated, and only once, unless `epsilon` is given. Without it, the "
        "optimal `plan`, `f` and `g` are discontinuous in the inputs. To use one as a constant, wrap it in "
        "jax.lax.stop_gradient, or apply stop_gradient to ipot's inputs."
    )


def _evaluate_undefined_tangent(tangent: Array, *, is_strict: bool) -> Array:
    return _raise_not_differentiable() if is_strict else tangent * jnp.nan


# Transposing this primitive raises, and so does evaluating it if `is_strict`. JAX does neither to a tangent that no
# output depends on, so an unused tangent is harmless.
_undefined_tangent = Primitive("ipot_undefined_tangent")
_undefined_tangent.def_impl(_evaluate_undefined_tangent)
_undefined_tangent.def_abstract_eval(lambda tangent, *, is_strict: tangent)
mlir.register_lowering(_undefined_tangent, mlir.lower_fun(_evaluate_undefined_tangent, multiple_results=False))
ad.deflinear2(_undefined_tangent, lambda cotangent, tangent, *, is_strict: _raise_not_differentiable())
batching.defvectorized(_undefined_tangent)


@jax.custom_jvp
def _mark_non_differentiable(array: Array) -> Array:
    return array


_mark_non_differentiable.defjvps(lambda tangent, output, array: _undefined_tangent.bind(tangent, is_strict=True))


def forbid_derivative(array: Any) -> Array:
    """Return `array`, such that any use of its derivative raises TypeError."""
    return _mark_non_differentiable(array) if isinstance(array, jax.core.Tracer) else array


@jax.custom_jvp
def attach_distance_derivative(parameters: tuple[Any, ...], outputs: tuple[Array, ...]) -> tuple[Array, ...]:
    """Return `outputs` = (distance, plan, f, g), with the distance differentiable in (cost, mu, nu, epsilon).

    Every array has one batch axis. If epsilon is None, the plan and the potentials get undefined tangents. Otherwise
    they keep the tangents that they have.
    """
    return outputs


@attach_distance_derivative.defjvp
def _compute_envelope_jvp(primals: tuple[Any, Any], tangents: tuple[Any, Any]) -> tuple[tuple[Array, ...], Any]:
    outputs = attach_distance_derivative(*primals)
    distance, *variables = outputs
    cost, _, _, epsilon = primals[0]
    (cost_tangent, mu_tangent, nu_tangent, epsilon_tangent), output_tangents = tangents
    plan, f, g = map(forbid_derivative, variables) if epsilon is None else variables

    def contract_with_plan(matrix: Array) -> Array:
        return (plan * jnp.where(plan == 0, 0, matrix)).sum(axis=(1, 2))

    distance_tangent = contract_with_plan(cost_tangent) + (f * mu_tangent).sum(axis=1) + (g * nu_tangent).sum(axis=1)
    if epsilon is not None:
        divergence = jnp.where(jnp.isinf(distance), 0, distance - contract_with_plan(cost)) / epsilon
        return outputs, (distance_tangent + divergence * epsilon_tangent, *output_tangents[1:])

    def create_undefined_tangent(variable: Array) -> Array:
        placeholder = jnp.expand_dims(distance_tangent, range(1, variable.ndim)) * jnp.ones_like(variable)
        return _undefined_tangent.bind(placeholder, is_strict=False)

    return outputs, (distance_tangent, *map(create_undefined_tangent, variables))
