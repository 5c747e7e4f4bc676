"""Multi-process coordination, the data-parallel mesh, and host-to-device transfer."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from corrkg_jax.errors import InputError

DATA_AXIS = "data"
_LOOPBACK_PREFIXES = ("127.", "localhost:", "[::1]")


def initialize_distributed(coordinator: str | None, process_count: int | None, process_id: int | None) -> None:
    """Start `jax.distributed`. JAX detects each argument that is None under Slurm, Open MPI or on a TPU pod."""
    jax.config.update("jax_enable_preemption_service", False)  # Training handles SIGTERM itself.
    # By default the coordinator would listen on every interface, even for a run on one machine.
    is_loopback = coordinator is not None and coordinator.startswith(_LOOPBACK_PREFIXES)
    bind_address = coordinator if is_loopback else None
    try:
        jax.distributed.initialize(coordinator, process_count, process_id, coordinator_bind_address=bind_address)
    except ValueError as error:
        raise InputError(
            f"No cluster of Slurm, Open MPI or TPUs was found ({error}). Omit --distributed for one machine, or "
            "set --coordinator, --processes and --process-id."
        ) from error


def is_true_in_any_process(condition: bool) -> bool:
    """Return the logical OR of `condition` over all processes. It is a collective: every process must call it."""
    if jax.process_count() == 1:
        return condition
    from jax.experimental.multihost_utils import process_allgather

    return bool(process_allgather(np.array(condition)).any())


@contextmanager
def propagate_failure() -> Iterator[None]:
    """Raise in every process if one raises `InputError` or `OSError`. The others would block at the next collective."""
    try:
        yield
    except (InputError, OSError):
        is_true_in_any_process(True)
        raise
    if is_true_in_any_process(False):
        raise InputError("Another process of this run has stopped. See its message.")


class DataParallelMesh(NamedTuple):
    """A mesh with one axis. Each device holds all the weights and a shard of each batch's rows."""

    mesh: Mesh

    @property
    def device_count(self) -> int:
        return self.mesh.size

    @property
    def replicated(self) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec())

    def shard_axis(self, axis: int) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec(*[None] * axis, DATA_AXIS))

    def shard_first_divisible_axis(self, shape: tuple[int, ...]) -> NamedSharding:
        """Shard the first axis of `shape` that `device_count` divides, or replicate if there is none."""
        shardings = (self.shard_axis(axis) for axis, size in enumerate(shape) if size % self.device_count == 0)
        return next(shardings, self.replicated)


def place_on_devices(arrays: Any, sharding: NamedSharding) -> Any:
    """Transfer a pytree of host `arrays`, identical in every process. Each process sends only its local shards."""
    return jax.tree.map(lambda array: jax.make_array_from_callback(array.shape, sharding, array.__getitem__), arrays)


def create_data_parallel_mesh() -> DataParallelMesh:
    """Return a mesh of all devices. Its axis is Auto, because an Explicit axis rejects a sharded embedding lookup."""
    return DataParallelMesh(jax.make_mesh((jax.device_count(),), (DATA_AXIS,), axis_types=(AxisType.Auto,)))
