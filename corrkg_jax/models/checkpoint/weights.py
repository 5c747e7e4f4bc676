"""Converts between transformers' weight files and the flat float32 dictionary that a model wraps."""

import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  Registers bfloat16 with NumPy, where safetensors looks it up by name.
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from corrkg_jax.errors import InputError
from corrkg_jax.models.checkpoint.file_names import (
    CONFIG_FILE,
    FLAX_WEIGHTS_FILE,
    INT8_WEIGHTS_FILE,
    SHARD_INDEX_FILE,
    WEIGHTS_FILE,
)
from corrkg_jax.models.checkpoint.files import list_shard_paths
from corrkg_jax.models.config import MASKED_LOGIT, BartConfig, WeightShapes, compute_weight_shapes

HostWeights = dict[str, np.ndarray]

_COMPONENT_FORMAT_VERSION = "1"
_TIED_EMBEDDING_NAMES = (
    "shared.weight",
    "encoder.embed_tokens.weight",
    "decoder.embed_tokens.weight",
    "lm_head.weight",
)
"""A checkpoint may store the tied matrix under any one of these names."""
_IGNORED_SUFFIXES = (".version", ".position_ids")
_SCALE_SUFFIX = "_scale"
_INT8_MAX = 127
_MAX_REPORTED_MISMATCHES = 5
_MAX_REPORTED_UNUSED_NAMES = 8


def is_decoder_weight(name: str) -> bool:
    """Return whether BART's encoder can run without the weight `name`."""
    has_decoder_prefix = name.removeprefix("model.").startswith(("decoder.", "final_logits_bias"))
    return has_decoder_prefix and not name.endswith(_TIED_EMBEDDING_NAMES)


def read_safetensors(path: Path, include_decoder: bool = True) -> HostWeights:
    try:
        with safe_open(path, "numpy") as file:
            names = [name for name in file.offset_keys() if include_decoder or not is_decoder_weight(name)]
            return {name: file.get_tensor(name) for name in names}
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path} can't be read: {error}.") from error


def read_component(path: Path) -> HostWeights:
    """Read a file of this package's own, such as a span head. Return an empty dictionary if it does not exist."""
    if not path.exists():
        return {}
    arrays = read_safetensors(path)
    with safe_open(path, "numpy") as file:
        version = (file.metadata() or {}).get("format_version")
    if version != _COMPONENT_FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this release reads {_COMPONENT_FORMAT_VERSION}. "
            "Upgrade corrkg-jax."
        )
    return arrays


def write_component(path: Path, arrays: Mapping[str, Any]) -> None:
    contiguous_arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    save_file(contiguous_arrays, path, {"format_version": _COMPONENT_FORMAT_VERSION})


def _read_flax_checkpoint(path: Path) -> HostWeights:
    """Read a Flax checkpoint, with PyTorch's names and matrix layout."""
    from flax import serialization, traverse_util

    try:
        flax_arrays = traverse_util.flatten_dict(serialization.msgpack_restore(path.read_bytes()), sep=".")
    except ValueError as error:
        raise InputError(f"{path} can't be read: {error}.") from error
    arrays = {}
    for flax_name, array in flax_arrays.items():
        module_name, _, parameter_name = flax_name.rpartition(".")
        name = f"{module_name}.weight" if parameter_name in ("kernel", "scale", "embedding") else flax_name
        arrays[name] = array.T if parameter_name == "kernel" else array
    return arrays


def read_checkpoint_arrays(directory: Path, include_decoder: bool = True) -> HostWeights:
    """Read the arrays of a single-file, int8, sharded or Flax checkpoint, under their stored names."""
    if (directory / WEIGHTS_FILE).exists():
        return read_safetensors(directory / WEIGHTS_FILE, include_decoder)
    if (directory / INT8_WEIGHTS_FILE).exists():
        return _dequantize_matrices(read_component(directory / INT8_WEIGHTS_FILE))
    if (directory / SHARD_INDEX_FILE).exists():
        shards = (read_safetensors(path, include_decoder) for path in list_shard_paths(directory / SHARD_INDEX_FILE))
        return {name: array for shard in shards for name, array in shard.items()}
    if (directory / FLAX_WEIGHTS_FILE).exists():
        return _read_flax_checkpoint(directory / FLAX_WEIGHTS_FILE)
    raise InputError(
        f"{directory} has no {WEIGHTS_FILE}. Pickled weights (pytorch_model.bin) are never opened, because they can "
        "run code: load the model in transformers and call save_pretrained to convert them."
    )


def write_checkpoint_arrays(directory: Path, arrays: Mapping[str, Any], use_int8: bool = False) -> None:
    """Write `arrays` as transformers does or, with `use_int8`, in a quarter of the size."""
    contiguous_arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    if use_int8:
        write_component(directory / INT8_WEIGHTS_FILE, _quantize_matrices(contiguous_arrays))
    else:
        save_file(contiguous_arrays, directory / WEIGHTS_FILE, metadata={"format": "pt"})


def _quantize_matrices(arrays: HostWeights) -> HostWeights:
    """Replace each matrix with int8 values and a scale for each row, [row, 1]."""
    quantized = dict(arrays)
    for name, array in arrays.items():
        if array.ndim == 2:
            scales = np.abs(array).max(axis=1, keepdims=True) / _INT8_MAX
            quantized[name] = np.rint(array / np.where(scales > 0, scales, 1)).astype(np.int8)
            quantized[name + _SCALE_SUFFIX] = scales
    return quantized


def _dequantize_matrices(arrays: HostWeights) -> HostWeights:
    return {
        name: array * arrays[name + _SCALE_SUFFIX] if name + _SCALE_SUFFIX in arrays else array
        for name, array in arrays.items()
        if not name.endswith(_SCALE_SUFFIX)
    }


def describe_shape_mismatches(
    arrays: Mapping[str, Any], expected_shapes: WeightShapes, unexpected_names: Iterable[str] = ()
) -> str:
    """List the first missing, misshapen and unexpected arrays. Return an empty string if there are none."""
    mismatches = [
        f"{name} has shape {arrays[name].shape}, expected {shape}" if name in arrays else f"{name} is missing"
        for name, shape in expected_shapes.items()
        if name not in arrays or arrays[name].shape != shape
    ]
    mismatches += [f"{name} is not expected" for name in sorted(unexpected_names)]
    omitted_count = len(mismatches) - _MAX_REPORTED_MISMATCHES
    suffix = f"; and {omitted_count} more" if omitted_count > 0 else ""
    return "; ".join(mismatches[:_MAX_REPORTED_MISMATCHES]) + suffix


def select_weights(
    arrays: HostWeights, expected_shapes: WeightShapes, directory: Path, unexpected_names: Iterable[str] = ()
) -> HostWeights:
    """Return the `arrays` that `expected_shapes` names, in float32. Raise `InputError` for any mismatch."""
    if mismatches := describe_shape_mismatches(arrays, expected_shapes, unexpected_names):
        raise InputError(f"The weights in {directory} do not match its {CONFIG_FILE}: {mismatches}.")
    return {name: np.asarray(arrays[name], np.float32) for name in expected_shapes}


def read_bart_weights(directory: Path, config: BartConfig, include_decoder: bool = True) -> HostWeights:
    """Read and validate a BART's weights. With `include_decoder`, the vocabulary is padded."""
    stored_arrays = read_checkpoint_arrays(directory, include_decoder)
    arrays = {name.removeprefix("model."): array for name, array in stored_arrays.items()}
    for name in _TIED_EMBEDDING_NAMES:
        if name in arrays:
            arrays.setdefault("shared.weight", arrays[name])
    arrays.setdefault("final_logits_bias", np.zeros((1, config.vocab_size), np.float32))

    shapes = compute_weight_shapes(config)
    required_shapes = {name: shape for name, shape in shapes.items() if include_decoder or not is_decoder_weight(name)}
    extra_names = arrays.keys() - {*shapes, *_TIED_EMBEDDING_NAMES}
    weights = select_weights(arrays, required_shapes, directory, (name for name in extra_names if ".layers." in name))
    if unused_names := sorted(name for name in extra_names if not name.endswith(_IGNORED_SUFFIXES)):
        listed_names = ", ".join(unused_names[:_MAX_REPORTED_UNUSED_NAMES])
        warnings.warn(f"{directory} has weights that are neither used nor saved again: {listed_names}.", stacklevel=2)
    return pad_vocabulary(weights, config) if include_decoder else weights


def pad_vocabulary(weights: HostWeights, config: BartConfig) -> HostWeights:
    """Extend the vocabulary to `config.padded_vocab_size` with tokens whose probability is zero."""
    padding = (0, config.padded_vocab_size - config.vocab_size)
    return weights | {
        "shared.weight": np.pad(weights["shared.weight"], [padding, (0, 0)]),
        "final_logits_bias": np.pad(weights["final_logits_bias"], [(0, 0), padding], constant_values=MASKED_LOGIT),
    }


def write_bart_weights(directory: Path, config: BartConfig, weights: Mapping[str, Any]) -> None:
    """Write model.safetensors as `BartForConditionalGeneration` does, without the vocabulary's padding."""
    arrays = {}
    for name, shape in compute_weight_shapes(config).items():
        unpadded_array = np.asarray(weights[name])[tuple(map(slice, shape))]
        arrays[name if name == "final_logits_bias" else f"model.{name}"] = unpadded_array
    write_checkpoint_arrays(directory, arrays)
