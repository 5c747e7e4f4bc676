"""The frozen encoder's states for each example, computed once and stored in the run's scratch directory."""

from pathlib import Path
from typing import Literal

import jax
import numpy as np
from filelock import FileLock
from jaxtyping import Array, Float

from corrkg_jax.inference.runners import create_runners
from corrkg_jax.models.checkpoint.bundle import ModelBundle
from corrkg_jax.progress import track_progress
from corrkg_jax.runtime.matmul import quantize_rows
from corrkg_jax.storage import allocate_file
from corrkg_jax.training.data.cache import ExampleStore
from corrkg_jax.training.data.packing import QuantizedStates


@jax.jit
def _quantize_states(states: Float[Array, "batch token hidden"]) -> QuantizedStates:
    values, scales = quantize_rows(states.reshape(-1, states.shape[-1]))
    return QuantizedStates(values.reshape(states.shape), scales.reshape(states.shape[:-1]))


class EncoderStateStore:
    """A memory-mapped file in `directory` with the states of `examples`, which belong to `split`."""

    def __init__(self, directory: Path, split: str, examples: ExampleStore, hidden_size: int) -> None:
        self.hidden_size = hidden_size
        self._examples = examples
        self._path = directory / f"{split}-{examples.key}.states"
        # A run that another release started has a file for another version of the token cache.
        for stale_path in set(directory.glob(f"{split}-*.states")) - {self._path}:
            stale_path.unlink(missing_ok=True)
        self._offsets = np.append(0, examples.metadata["source_length"].cumsum())
        token_dtype = np.dtype([("values", "i1", hidden_size), ("scale", "<f4")])
        allocate_file(self._path, int(self._offsets[-1]) * token_dtype.itemsize)
        self._tokens = np.memmap(self._path, token_dtype, "r+")

    def __getitem__(self, index: int) -> QuantizedStates:
        tokens = self._tokens[self._offsets[index] : self._offsets[index + 1]]
        return QuantizedStates(tokens["values"], tokens["scale"])

    def compute_missing_states(self, bundle: ModelBundle, dtype: Literal["float32", "bfloat16"] | None) -> None:
        """Encode the examples that the file lacks. Of several processes, the first to take the lock does it."""
        with FileLock(f"{self._path}.lock"):
            # A computed scale is never 0, and an example's last scale is written last.
            missing_indices = np.flatnonzero(self._tokens["scale"][self._offsets[1:] - 1] == 0).tolist()
            if not missing_indices:
                return
            encoder_runner = create_runners(bundle, beam_count=0, fast=True, dtype=dtype).encoder
            sources = (self._examples[index].source_ids for index in missing_indices)
            completed_count = len(self._examples) - len(missing_indices)
            with track_progress("Encoding", len(self._examples), completed_count) as progress_bar:
                for position, states in encoder_runner.compute_states(sources, transform=_quantize_states):
                    index = missing_indices[position]
                    tokens = self._tokens[self._offsets[index] : self._offsets[index + 1]]
                    tokens["values"], tokens["scale"] = states
                    progress_bar.advance()
