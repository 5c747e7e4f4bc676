"""`ipot` under `vmap`, on device meshes and in the GPU kernel."""

import jax
import jax.numpy as jnp
import numpy as np
import ot
import pytest
from jax.sharding import AxisType, NamedSharding, PartitionSpec
from ot.ipot import ipot
from transport_problems import assert_valid_certificate, create_uniform_masses, generate_random_problems

from corrkg_jax.transport import dispatch

pytestmark = [pytest.mark.jax, pytest.mark.slow]


def compute_distance(cost, mu, nu):
    return ipot(cost, mu, nu, iterations=1000).distance


def test_vmap_matches_batch_axes():
    cost, mu, nu = generate_random_problems(9)
    cost[0, 0, 0] = np.inf
    cost[1, 0, :3] = 1e20
    np.testing.assert_allclose(jax.vmap(compute_distance)(cost, mu, nu), compute_distance(cost, mu, nu), rtol=1e-4)


@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit], ids=["auto", "explicit"])
@pytest.mark.parametrize("partition_spec", [PartitionSpec("x"), PartitionSpec(None, "x")], ids=["batch", "rows"])
def test_sharded_inputs_match_unsharded(axis_type, partition_spec):
    cost, mu, nu = (batch.astype(np.float32) for batch in generate_random_problems(10))
    expected = ipot(cost, mu, nu)
    mesh = jax.make_mesh((4,), ("x",), axis_types=(axis_type,), devices=jax.devices("cpu"))
    sharding = NamedSharding(mesh, partition_spec)
    sharded_cost, sharded_mu = jax.device_put((cost, mu), sharding)

    actual = ipot(sharded_cost, sharded_mu, nu)
    assert actual.plan.sharding.is_equivalent_to(sharding, 3)
    np.testing.assert_allclose(actual.distance, expected.distance, rtol=1e-4)

    def compute_distances(cost, mu):
        distances = jax.vmap(lambda cost, mu: ipot(cost, mu).distance)(cost, mu)
        return distances.sum(), distances

    with jax.set_mesh(mesh):
        gradient, distances = jax.jit(jax.grad(compute_distances, has_aux=True))(sharded_cost, sharded_mu)
    expected = ipot(cost, mu, create_uniform_masses()[1])
    np.testing.assert_allclose(gradient, expected.plan, atol=1e-3)
    np.testing.assert_allclose(distances, expected.distance, rtol=1e-4)


@pytest.mark.parametrize("platform", sorted({"cpu", jax.default_backend()}))
def test_shard_map_matches_unsharded(platform):
    cost, _, _ = generate_random_problems(11)
    expected = ipot(cost, *create_uniform_masses())
    devices = jax.devices(platform)
    mesh = jax.make_mesh((len(devices),), ("x",), (AxisType.Auto,), devices=devices)
    compute_distances = jax.shard_map(
        lambda cost: ipot(cost).distance, mesh=mesh, in_specs=PartitionSpec("x"), out_specs=PartitionSpec("x")
    )
    total_distance, gradient = jax.jit(jax.value_and_grad(lambda cost: compute_distances(cost).sum()))(cost)
    assert float(total_distance) == pytest.approx(float(expected.distance.sum()), rel=1e-4)
    np.testing.assert_allclose(gradient, expected.plan, atol=1e-3)


@pytest.mark.parametrize("shape", [(256, 32), (100, 13), (64, 128), (512, 48)])
def test_gpu_kernel_is_selected_and_matches_exact_solver(shape):
    if not dispatch.is_kernel_supported(jnp.ones((1, 8, 8))):
        pytest.skip("the GPU kernel is not supported on this machine")
    rng = np.random.default_rng(0)
    cost = rng.random((8, *shape)).astype(np.float32)
    mu, nu = (rng.dirichlet(np.ones(size), 8) for size in shape)
    assert "mosaic_gpu" in jax.jit(compute_distance).lower(cost, mu, nu).as_text()
    expected = np.array([ot.emd2(*problem) for problem in zip(mu, nu, cost.astype(float), strict=True)])
    solution = ipot(cost, mu, nu, iterations=1000)
    assert_valid_certificate(solution, cost, mu, nu, expected)
    np.testing.assert_allclose(solution.distance, expected, rtol=3e-3)
