"""Saving and restoring the training state with orbax."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import orbax.checkpoint as ocp
from jax import Array, lax

from corrkg_jax.errors import InputError
from corrkg_jax.runtime.sharding import is_true_in_any_process
from corrkg_jax.training.step import TrainState

logger = logging.getLogger(__name__)

_MAX_CHECKPOINT_COUNT = 2
_MAX_CAUSE_CHARACTERS = 160
_DISK_FULL_MESSAGES = ("No space left on device", "File too large")


@jax.jit
def _compute_checksum(state: TrainState) -> Array:
    """Sum the bits of all arrays as uint32. The sum wraps around, so it does not depend on the sharding."""
    return jnp.stack([lax.bitcast_convert_type(leaf, jnp.uint32).sum() for leaf in jax.tree.leaves(state)]).sum()


def _build_stored_tree(state: TrainState, checksum: Any) -> dict[str, Any]:
    """These keys are part of the checkpoint format."""
    return {"weights": state.weights, "optimiser": state.optimizer_state, "checksum": checksum}


def _summarize_error(error: BaseException) -> str:
    text = str(error) or type(error).__name__
    return next((message for message in _DISK_FULL_MESSAGES if message in text), text[:_MAX_CAUSE_CHARACTERS])


def _synchronize_processes() -> None:
    is_true_in_any_process(True)


class CheckpointStore:
    """Keeps the two newest checkpoints. Each is written in the background, and renamed to its step when complete."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self.is_run_finished = False
        """If set, `close` ignores a failed save, because no checkpoint is needed any more."""
        options = ocp.CheckpointManagerOptions(max_to_keep=_MAX_CHECKPOINT_COUNT, cleanup_tmp_directories=True)
        self._manager = ocp.CheckpointManager(directory.resolve(), options=options)

    def save(self, step: int, state: TrainState) -> None:
        if step in self._manager.all_steps():
            return
        stored_tree = _build_stored_tree(state, _compute_checksum(state))
        with self._translate_write_errors():
            self._manager.save(step, args=ocp.args.StandardSave(stored_tree), force=True)

    def check_for_errors(self) -> None:
        """Raise `InputError` if a background save has failed."""
        with self._translate_write_errors():
            self._manager.check_for_errors()

    def restore_latest(self, abstract_state: TrainState) -> tuple[int, TrainState] | None:
        """Return the step and state of the newest intact checkpoint, and quarantine any damaged later one."""
        errors_by_step: dict[int, str] = {}
        for step in sorted(self._manager.all_steps(), reverse=True):
            try:
                state = self._read_checkpoint(step, abstract_state)
            except Exception as error:  # Orbax and TensorStore raise many exception types.
                cause = _summarize_error(error).splitlines()[0]
                errors_by_step[step] = f"The checkpoint {self._directory / str(step)} is damaged ({cause})."
                continue
            for damaged_step, message in errors_by_step.items():
                logger.warning("%s It is moved out of %s, and its steps are repeated.", message, self._directory)
                self._quarantine_checkpoint(damaged_step)
            return step, state
        if errors_by_step:
            messages = " ".join(errors_by_step.values())
            raise InputError(f"{messages} There is no other checkpoint. Delete {self._directory} to restart the run.")
        return None

    def close(self) -> None:
        """Wait for the last save."""
        try:
            with self._translate_write_errors():
                self._manager.close()
        except InputError:
            if not self.is_run_finished:
                raise

    @contextmanager
    def _translate_write_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Orbax and TensorStore raise many exception types.
            raise InputError(
                f"A checkpoint could not be written in {self._directory}: {_summarize_error(error)}. The earlier "
                "checkpoints are intact. Free some disk space, and run the same command to resume."
            ) from error

    def _read_checkpoint(self, step: int, abstract_state: TrainState) -> TrainState:
        replicated_sharding = jax.tree.leaves(abstract_state.weights)[0].sharding
        abstract_checksum = jax.ShapeDtypeStruct((), jnp.uint32, sharding=replicated_sharding)
        abstract_tree = _build_stored_tree(abstract_state, abstract_checksum)
        stored_tree = self._manager.restore(step, args=ocp.args.StandardRestore(abstract_tree))
        state = TrainState(stored_tree["weights"], stored_tree["optimiser"])
        if _compute_checksum(state) != stored_tree["checksum"]:
            raise ValueError("checksum mismatch")
        return state

    def _quarantine_checkpoint(self, step: int) -> None:
        _synchronize_processes()  # No process may still be reading it.
        if jax.process_index() == 0:
            candidate_paths = (self._directory.with_name(f"damaged-{step}-{index}") for index in count(1))
            (self._directory / str(step)).rename(next(path for path in candidate_paths if not path.exists()))
        _synchronize_processes()
        self._manager.reload()
