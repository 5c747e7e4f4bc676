"""Converts frozen weights to the dtype in which they are multiplied."""

import jax
import numpy as np
from jax import Array

from corrkg_jax.models.config import EncoderConfig
from corrkg_jax.models.layers import Weights
from corrkg_jax.runtime.matmul import quantize_rows

_quantize_rows = jax.jit(quantize_rows)


def quantize_weights(
    config: EncoderConfig, weights: Weights, dtype: str, use_int8_layers: bool = False, use_int8_logits: bool = False
) -> dict[str, Array]:
    """Round the matrices of a BART or a BERT to `dtype`. Embedding tables and vectors stay in float32.

    With `use_int8_layers`, the transformer layers' matrices are quantized to int8 instead; with `use_int8_logits`,
    the output layer's is.
    """
    quantized = dict(weights)
    for name, array in weights.items():
        if array.ndim != 2 or "layers" not in name.split("."):
            continue
        if use_int8_layers:
            quantized[name], quantized[name.removesuffix("weight") + "scale"] = _quantize_rows(array)
        else:
            quantized[name] = array.astype(dtype, copy=False)
    has_output_layer = "final_logits_bias" in weights
    if has_output_layer and use_int8_logits:
        quantized["lm_head.weight"], quantized["lm_head.scale"] = _quantize_rows(weights["shared.weight"])
    elif has_output_layer:
        if dtype != "float32":
            quantized["lm_head.weight"] = weights["shared.weight"].astype(dtype)
        if not np.any(weights["final_logits_bias"][:, : config.vocab_size]):
            del quantized["final_logits_bias"]  # Adding zeros would cost a pass over the largest array of each step.
    return quantized
