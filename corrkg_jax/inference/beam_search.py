"""Beam search with trigram blocking (Eq. 11 and 12), as one loop on the device, over any model's step function.

The paper does not specify when hypotheses finish, so this follows transformers with `early_stopping=True`. Each step
ranks `2 * beam_count` candidates. Those in the better half that have the end token join the finished hypotheses, and
the best `beam_count` without it become the next beams. A search ends once `beam_count` hypotheses have finished.

`run_beam_search` decodes one batch. `init_beam_state` and `run_decode_loop` are its two halves, for continuous
batching: each row has its own position, so a finished search can be replaced while the others continue.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Bool, Float, Int, Num

from corrkg_jax.inference.top_k import Candidates, select_top_candidates
from corrkg_jax.runtime.logits import Logits

__all__ = [
    "BeamSearchConfig",
    "BeamState",
    "FinishedHypotheses",
    "StepFunction",
    "init_beam_state",
    "run_beam_search",
    "run_decode_loop",
]

BLOCKED_NGRAM_SIZE = 3
MIN_NEW_TOKENS = 3
"""The forced first token, one chosen token and the forced end token."""

Carry = TypeVar("Carry")
StepFunction = Callable[[Carry, Array, Array, Array, Array], tuple[Array | Logits, Carry]]
"""`(carry, token_ids, parent_indices, positions, is_active) -> (logits, carry)`.

`token_ids` [batch, beam] are the beams' newest tokens, and `positions` [batch] their index in the sequence.
`parent_indices` [batch, beam] give the beam of the previous call that each beam continues: the function must reorder
any per-beam state in `carry` by them. Rows where `is_active` [batch] is False are ignored. `logits` is
[batch, beam, vocab].
"""


@dataclass(frozen=True)
class BeamSearchConfig:
    """The static parameters of a search.

    Attributes:
        beam_count: The number of beams, and of finished hypotheses. 1 is greedy decoding.
        max_new_tokens: The maximum number of tokens after the start token, at least 3.
        start_token_id: The decoder's input at position 0.
        first_token_id: The token forced at position 1, as BART forces `<s>`.
        end_token_id: The token that finishes a hypothesis. It is forced at position `max_new_tokens`.
        length_penalty: A finished hypothesis' log-probability is divided by its length to this power.

    Raises:
        ValueError: If `beam_count` or `max_new_tokens` is too small.
    """

    beam_count: int
    max_new_tokens: int
    start_token_id: int
    first_token_id: int
    end_token_id: int
    length_penalty: float = 1.0

    def __post_init__(self) -> None:
        if self.beam_count < 1:
            raise ValueError(f"beam_count must be at least 1, not {self.beam_count}.")
        if self.max_new_tokens < MIN_NEW_TOKENS:
            raise ValueError(f"max_new_tokens must be at least {MIN_NEW_TOKENS}, not {self.max_new_tokens}.")


class FinishedHypotheses(NamedTuple):
    """Each row's finished hypotheses, best first."""

    token_ids: Int[Array, "batch beam sequence"]
    """The start token and `max_new_tokens` more, of which the first `lengths` are valid."""
    lengths: Int[Array, "batch beam"]
    """The number of new tokens, including the end token."""
    scores: Float[Array, "batch beam"]
    """`log_probability / length ** length_penalty`, or -inf for an empty entry."""


class BeamState(NamedTuple):
    """The state of one search for each row of a batch."""

    token_ids: Int[Array, "batch beam sequence"]
    log_probabilities: Float[Array, "batch beam"]
    """-inf for a beam that does not exist yet."""
    parent_indices: Int[Array, "batch beam"]
    """The beam of the previous step that each beam continues."""
    positions: Int[Array, " batch"]
    """The index of the newest token in `token_ids`."""
    is_active: Bool[Array, " batch"]
    finished: FinishedHypotheses


def run_beam_search(
    config: BeamSearchConfig,
    step_function: StepFunction[Carry],
    prefill_logits: Float[Array, "batch vocab"],
    carry: Carry,
) -> FinishedHypotheses:
    """Run one search for each row until all have finished. It can be traced by `jax.jit`.

    Args:
        config: The search parameters.
        step_function: The model; see `StepFunction`. Its first call has position 2, and all parent indices 0.
        prefill_logits: [batch, vocab], the model's logits after the start token and the forced first token.
        carry: The model's state after those two tokens: any pytree, with the shapes that `step_function` returns.

    Returns:
        The finished hypotheses, best first.
    """
    batch_size, vocab_size = prefill_logits.shape
    state = init_beam_state(config, prefill_logits[:, None])
    logits_buffer = jnp.zeros((batch_size, config.beam_count, vocab_size), jnp.float32)
    state, _, _ = run_decode_loop(config, step_function, state, carry, logits_buffer)
    return state.finished


def init_beam_state(config: BeamSearchConfig, prefill_logits: Float[Array, "batch 1 vocab"] | Logits) -> BeamState:
    """Choose the first beams. Until then a row has one hypothesis, so the model need not run `beam_count` copies.

    Args:
        config: The search parameters.
        prefill_logits: [batch, 1, vocab], the model's logits after the start token and the forced first token.

    Returns:
        The state at position 2, in which every parent index is 0.
    """
    logits = _wrap_logits(prefill_logits)
    batch_size = len(logits.values)
    beam_shape = (batch_size, config.beam_count)
    token_ids = jnp.full((*beam_shape, 1 + config.max_new_tokens), config.start_token_id, jnp.int32)
    token_ids = token_ids.at[..., 1].set(config.first_token_id)
    zeros = jnp.zeros(beam_shape, jnp.int32)
    single_beam_state = BeamState(
        token_ids=token_ids[:, :1],
        log_probabilities=jnp.zeros((batch_size, 1), jnp.float32),
        parent_indices=zeros,
        positions=jnp.ones(batch_size, jnp.int32),
        is_active=jnp.ones(batch_size, bool),
        finished=FinishedHypotheses(token_ids, zeros, jnp.full(beam_shape, -jnp.inf, jnp.float32)),
    )
    state, _ = _extend_beams(config, single_beam_state, logits)
    return state


def run_decode_loop(
    config: BeamSearchConfig,
    step_function: StepFunction[Carry],
    state: BeamState,
    carry: Carry,
    logits_buffer: Num[Array, "batch beam vocab"],
    max_active_count: Array | int = 0,
) -> tuple[BeamState, Carry, Num[Array, "batch beam vocab"]]:
    """Extend the beams until at most `max_active_count` rows are still active.

    Args:
        config: The search parameters.
        step_function: The model; see `StepFunction`.
        state: From `init_beam_state` or an earlier call.
        carry: The model's state.
        logits_buffer: [batch, beam, vocab], scratch memory for each step's logits, in their dtype. Donating the same
            buffer to every call avoids page faults on a CPU.
        max_active_count: 0 runs every search to its end.

    Returns:
        The updated `state`, `carry` and `logits_buffer`.
    """

    def has_too_many_active_rows(loop_state: tuple[BeamState, Carry, Array]) -> Array:
        return loop_state[0].is_active.sum() > max_active_count

    def run_step(loop_state: tuple[BeamState, Carry, Array]) -> tuple[BeamState, Carry, Array]:
        state, carry, _ = loop_state
        newest_ids = jnp.take_along_axis(state.token_ids, state.positions[:, None, None], axis=-1)[..., 0]
        logits, carry = step_function(carry, newest_ids, state.parent_indices, state.positions, state.is_active)
        state, logits_buffer = _extend_beams(config, state, _wrap_logits(logits))
        return state, carry, logits_buffer

    return lax.while_loop(has_too_many_active_rows, run_step, (state, carry, logits_buffer))


def _wrap_logits(logits: Array | Logits) -> Logits:
    return logits if isinstance(logits, Logits) else Logits(jnp.asarray(logits, jnp.float32))


def _find_blocked_tokens(state: BeamState) -> Int[Array, "batch beam sequence"]:
    """Return the tokens that would repeat an n-gram, padded with -1. They are distinct, as no n-gram occurs twice."""
    token_ids = state.token_ids
    indices = jnp.arange(token_ids.shape[-1])[None, None]
    newest_index = state.positions[:, None, None]
    is_blocked = jnp.broadcast_to((indices >= BLOCKED_NGRAM_SIZE - 1) & (indices <= newest_index), token_ids.shape)
    for offset in range(BLOCKED_NGRAM_SIZE - 1):
        suffix_ids = jnp.take_along_axis(token_ids, jnp.maximum(newest_index - offset, 0), axis=-1)
        is_blocked &= jnp.roll(token_ids, offset + 1, axis=-1) == suffix_ids
    return jnp.where(is_blocked, token_ids, -1)


def _extend_beams(config: BeamSearchConfig, state: BeamState, logits: Logits) -> tuple[BeamState, Array]:
    """Append one token to the beams. Also return the memory of `logits`, for reuse."""
    live_beam_count = state.log_probabilities.shape[1]
    candidate_count = 2 * config.beam_count
    candidates, logits_buffer = select_top_candidates(
        logits, state.log_probabilities, _find_blocked_tokens(state), candidate_count
    )

    # The forced end token has probability 1, so each beam has one candidate, which keeps its score and its rank.
    is_last_step = state.positions[:, None] == config.max_new_tokens - 1
    padding = [(0, 0), (0, candidate_count - live_beam_count)]
    forced_log_probabilities = jnp.pad(state.log_probabilities, padding, constant_values=-jnp.inf)
    forced_parent_indices = jnp.arange(candidate_count)[None] % live_beam_count
    candidates = Candidates(
        jnp.where(is_last_step, forced_log_probabilities, candidates.log_probabilities),
        jnp.where(is_last_step, forced_parent_indices, candidates.parent_indices),
        jnp.where(is_last_step, config.end_token_id, candidates.token_ids),
    )
    return _select_beams(config, state, candidates), logits_buffer


def _select_beams(config: BeamSearchConfig, state: BeamState, candidates: Candidates) -> BeamState:
    """Add the ended `candidates` to the finished hypotheses, and make the best of the others the new beams."""
    log_probabilities, parent_indices, token_ids = candidates
    beam_count = config.beam_count
    row_indices = jnp.arange(len(token_ids))[:, None]
    lengths = state.positions + 1
    is_new_position = jnp.arange(state.token_ids.shape[-1])[None, None] == lengths[:, None, None]
    sequences = jnp.where(is_new_position, token_ids[..., None], state.token_ids[row_indices, parent_indices])
    has_ended = token_ids == config.end_token_id

    scores = log_probabilities / lengths[:, None].astype(log_probabilities.dtype) ** config.length_penalty
    newly_finished = FinishedHypotheses(
        sequences,
        jnp.broadcast_to(lengths[:, None], scores.shape),
        jnp.where(has_ended & state.is_active[:, None], scores, -jnp.inf),
    )
    merged = jax.tree.map(
        lambda old, new: jnp.concatenate([old, new[:, :beam_count]], axis=1), state.finished, newly_finished
    )
    _, finished_indices = lax.top_k(merged.scores, beam_count)
    finished = jax.tree.map(lambda field: field[row_indices, finished_indices], merged)

    beam_log_probabilities, beam_indices = lax.top_k(jnp.where(has_ended, -jnp.inf, log_probabilities), beam_count)
    has_empty_entry = jnp.isneginf(finished.scores[:, -1])
    is_active = state.is_active & has_empty_entry & (lengths < config.max_new_tokens)
    return BeamState(
        token_ids=sequences[row_indices, beam_indices],
        log_probabilities=beam_log_probabilities,
        parent_indices=parent_indices[row_indices, beam_indices],
        positions=jnp.where(is_active, lengths, 0),
        is_active=is_active,
        finished=finished,
    )
