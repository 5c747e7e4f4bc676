"""Inference on the local devices: the encoder runner, the decoder runner and beam search.

`generate_hypotheses` decodes texts with a `corrkg_jax.models.Bart`. `beam_search` works with any model's step function.
"""

from corrkg_jax.inference import beam_search
from corrkg_jax.inference.hypotheses import generate_hypotheses

__all__ = ["beam_search", "generate_hypotheses"]
