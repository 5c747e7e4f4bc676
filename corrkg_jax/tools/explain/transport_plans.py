"""The transport plans between a text and its phrases, under the training loss's cost: the paper's Figure 3."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from corrkg_jax.losses import (
    compute_attention_masses,
    compute_cosine_cost,
    compute_expected_embeddings,
    solve_transport,
)
from corrkg_jax.models.bart import Bart
from corrkg_jax.models.checkpoint.bundle import ModelBundle
from corrkg_jax.models.config import BartConfig
from corrkg_jax.models.layers import Weights
from corrkg_jax.transport import Solution

SOLVER_ITERATIONS = 1000
SOURCE_WIDTH_MULTIPLE = 256
TARGET_WIDTH_MULTIPLE = 64
MASS_NAMES = ("Learned", "Uniform")


class TransportPlan(NamedTuple):
    mass_name: str
    matrix: np.ndarray
    """[distinct source token, target token]"""
    distance: float


class TransportPlans(NamedTuple):
    source_tokens: list[str]
    """The distinct tokens, in order of first occurrence."""
    target_tokens: list[str]
    plans: list[TransportPlan]


class _PaddedIds(NamedTuple):
    """A batch of one sequence: both fields are [1, width]."""

    ids: Array
    mask: Array


def compute_transport_plans(bundle: ModelBundle, source_ids: np.ndarray, target_ids: np.ndarray) -> TransportPlans:
    """Solve Eq. 4 with attention masses and with uniform masses. The adapter of `bundle` must already be merged."""
    distinct_ids = list(dict.fromkeys(source_ids.tolist()))
    config = bundle.get_bart_config()
    source_width = _choose_width(len(source_ids), SOURCE_WIDTH_MULTIPLE, config)
    source = _pad_ids(source_ids, source_width)
    distinct_source = _pad_ids(np.array(distinct_ids), source_width)
    target = _pad_ids(target_ids, _choose_width(len(target_ids), TARGET_WIDTH_MULTIPLE, config))
    solution = jax.device_get(_solve_plans(config, bundle.weights, source, distinct_source, target))
    plans = [
        TransportPlan(mass_name, matrix[0, : len(distinct_ids), : len(target_ids)], float(distance[0]))
        for mass_name, matrix, distance in zip(MASS_NAMES, solution.plan, solution.distance, strict=True)
    ]
    decode_tokens = bundle.tokenizer.decode_tokens
    return TransportPlans(decode_tokens(distinct_ids), decode_tokens(target_ids.tolist()), plans)


def _choose_width(length: int, width_multiple: int, config: BartConfig) -> int:
    """Round `length` up to a multiple of `width_multiple`, so that few shapes are compiled."""
    return min(length + -length % width_multiple, config.max_position_embeddings)


def _pad_ids(token_ids: np.ndarray, width: int) -> _PaddedIds:
    padded_ids = np.pad(token_ids.astype(np.int32), (0, width - len(token_ids)))
    mask = np.arange(width) < len(token_ids)
    return _PaddedIds(jax.device_put(padded_ids[None]), jax.device_put(mask[None]))


@partial(jax.jit, static_argnums=0)
def _solve_plans(
    config: BartConfig, weights: Weights, source: _PaddedIds, distinct_source: _PaddedIds, target: _PaddedIds
) -> Solution:
    """Return the solutions for `MASS_NAMES`, stacked along a leading axis."""
    model = Bart(config, weights)
    output = model(source.ids, target.ids, source.mask, target.mask)
    expected_embeddings = compute_expected_embeddings(output.padded_logits, model.padded_output_matrix)
    cost = compute_cosine_cost(model.embed_tokens(distinct_source.ids), expected_embeddings)
    is_occurrence = distinct_source.ids[:, :, None] == source.ids[:, None, :]

    def solve_for_masses(token_masses: Array) -> Solution:
        # All occurrences of a token have the same cost, so their masses are summed into one row.
        masses = jnp.where(is_occurrence, token_masses[:, None, :], 0).sum(axis=-1)
        return solve_transport(cost, masses, distinct_source.mask, target.mask, iterations=SOLVER_ITERATIONS)

    attention_masses = compute_attention_masses(output.cross_attention, target.mask, source.mask)
    return jax.vmap(solve_for_masses)(jnp.stack([attention_masses, source.mask.astype(jnp.float32)]))
