"""The training objective on packed, sharded batches. The mathematics is in `corrkg_jax.losses`."""

from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from corrkg_jax import losses
from corrkg_jax.models.attention import build_segment_mask
from corrkg_jax.models.bart import Bart, BartOutput, PackedTokens
from corrkg_jax.models.bert import Bert
from corrkg_jax.models.config import BartConfig, EncoderConfig
from corrkg_jax.models.dropout import Dropout
from corrkg_jax.models.layers import Weights
from corrkg_jax.models.span_columns import PHRASE_INDEX, SPAN_LABEL
from corrkg_jax.models.span_head import SpanHead
from corrkg_jax.runtime.sharding import DataParallelMesh
from corrkg_jax.training.config import TransportSettings
from corrkg_jax.training.data.packing import PackedBatch, PackedSequences


class LossSums(NamedTuple):
    """Sums over the documents of a microbatch, which can be added across microbatches and batches."""

    nll: Array
    transport: Array
    head: Array
    token_count: Array
    document_count: Array


class _TransportProblems(NamedTuple):
    """The arguments of `losses.compute_transport_loss`."""

    cost: Float[Array, "document source_point target_point"]
    source_masses: Float[Array, "document source_point"]
    source_mask: Bool[Array, "document source_point"]
    target_mask: Bool[Array, "document target_point"]


def count_tokens_and_documents(batch: PackedBatch) -> tuple[Array, Array]:
    """Return the numbers of target tokens and of documents in a batch or a microbatch."""
    return jnp.sum(batch.target.segment_ids >= 0), jnp.sum(batch.source.token_indices[..., 0] >= 0)


def _get_packed_tokens(sequences: PackedSequences) -> PackedTokens:
    return PackedTokens(*map(jnp.asarray, (sequences.token_ids, sequences.positions, sequences.segment_ids)))


class Objective(NamedTuple):
    """The CorrKG loss (Eq. 10) plus `head_weight` times the span head's loss, or only the latter if `is_head_only`."""

    model_config: EncoderConfig
    dtype: str
    mesh: DataParallelMesh
    transport: TransportSettings = TransportSettings()
    nll_reduction: Literal["mean", "sum"] = "mean"
    """Over a document's target tokens: "mean" as in transformers, or "sum" as Eq. 2 is written."""
    rematerialize: bool = False
    head_weight: float = 0.0
    is_head_only: bool = False

    def compute_loss_sums(
        self, weights: Weights, microbatch: PackedBatch, dropout_key: PRNGKeyArray | None = None
    ) -> LossSums:
        """Run the forward pass. Dropout is disabled if `dropout_key` is None."""
        microbatch = jax.tree.map(jnp.asarray, microbatch)
        dropout = Dropout.from_key(dropout_key)
        nll = transport = head = jnp.zeros(())
        if stored_states := microbatch.encoder_states:
            encoder_states = jnp.multiply(stored_states.values, stored_states.scales[..., None])
        elif isinstance(self.model_config, BartConfig):
            model = Bart(self.model_config, weights, self.dtype, use_remat=self.rematerialize)
            encoder_states, nll, transport = self._run_generator(model, microbatch, dropout)
        else:
            encoder = Bert(self.model_config, weights, self.dtype, use_remat=self.rematerialize)
            source = _get_packed_tokens(microbatch.source)
            attention_mask = build_segment_mask(source.segment_ids, source.segment_ids)
            encoder_states = encoder(source.token_ids, source.positions, attention_mask, dropout)
        if microbatch.spans is not None:
            head = self._compute_head_loss(weights, encoder_states, microbatch, dropout)
        return LossSums(nll, transport, head, *count_tokens_and_documents(microbatch))

    def reduce_losses(self, sums: LossSums) -> dict[str, Array]:
        """Return the loss and its terms, under their keys in metrics.jsonl. The NLL's key is "likelihood"."""
        if self.is_head_only:
            head_loss = sums.head / sums.document_count
            return {"loss": head_loss, "head": head_loss}
        loss = sums.nll / (sums.token_count if self.nll_reduction == "mean" else sums.document_count)
        terms = {"likelihood": loss}
        for name, weight in (("transport", self.transport.weight), ("head", self.head_weight)):
            if weight:
                terms[name] = getattr(sums, name) / sums.document_count
                loss = loss + weight * terms[name]
        return {"loss": loss, **terms}

    def _run_generator(self, model: Bart, microbatch: PackedBatch, dropout: Dropout) -> tuple[Array, Array, Array]:
        """Return the encoder states, the summed negative log-likelihood and the summed transport loss."""
        source, target = _get_packed_tokens(microbatch.source), _get_packed_tokens(microbatch.target)
        output = model.run_teacher_forcing(source, target, dropout)
        logits = output.padded_logits
        # The NLL and the expected embeddings share one softmax.
        log_normalizers = jax.nn.logsumexp(logits, axis=-1, keepdims=True)
        token_nll = losses.compute_token_nll(logits, target.token_ids, log_normalizers)
        nll = jnp.where(target.segment_ids >= 0, token_nll, 0).sum()
        if not self.transport.weight:
            return output.encoder_states, nll, jnp.zeros(())
        expected_embeddings = losses.compute_expected_embeddings(
            logits, model.padded_output_matrix, log_normalizers, self.dtype
        )
        row_costs = losses.compute_cosine_cost(model.embed_tokens(source.token_ids), expected_embeddings)
        problems = self._gather_problems(row_costs, output, microbatch)
        return output.encoder_states, nll, self._solve_per_device(problems).sum()

    def _gather_problems(
        self, row_costs: Float[Array, "row source target"], output: BartOutput, microbatch: PackedBatch
    ) -> _TransportProblems:
        """Extract each document's transport problem from the row that it is packed in."""
        source, target = microbatch.source, microbatch.target
        source_mask, target_mask = self._build_point_mask(source), self._build_point_mask(target)
        target_width = row_costs.shape[-1]
        source_point_costs = row_costs.reshape(-1, target_width)[source.token_indices]
        cost = jnp.take_along_axis(source_point_costs, target.token_indices[:, None] % target_width, axis=-1)
        token_masses = jnp.ones(source.token_ids.shape)
        if self.transport.masses == "attention":
            # Only a document's own target attends to its source, so the sum can run over an entire row.
            is_target_token = jnp.asarray(target.segment_ids >= 0)
            token_masses = losses.compute_attention_masses(output.cross_attention, is_target_token, normalize=False)
        point_masses = jnp.zeros(source_mask.size).at[source.point_indices].add(token_masses, mode="drop")
        return _TransportProblems(cost, point_masses.reshape(source_mask.shape), source_mask, target_mask)

    def _build_point_mask(self, sequences: PackedSequences) -> Bool[Array, "document point"]:
        """Exclude padding and, unless `ot.markers` is set, `<s>` and `</s>`."""
        is_point = jnp.greater_equal(sequences.token_indices, 0)
        if self.transport.markers:
            return is_point
        token_ids = jnp.ravel(sequences.token_ids)[sequences.token_indices]
        return is_point & (token_ids != self.model_config.bos_token_id) & (token_ids != self.model_config.eos_token_id)

    def _solve_per_device(self, problems: _TransportProblems) -> Float[Array, " document"]:
        """Solve each device's documents on that device, so that the solver can use its GPU kernel."""

        def solve_shard(shard: _TransportProblems) -> Array:
            return losses.compute_transport_loss(*shard, iterations=self.transport.iterations)

        spec = self.mesh.shard_axis(0).spec
        return jax.shard_map(solve_shard, mesh=self.mesh.mesh, in_specs=spec, out_specs=spec, check_vma=False)(problems)

    def _compute_head_loss(
        self, weights: Weights, encoder_states: Float[Array, "row source hidden"], batch: PackedBatch, dropout: Dropout
    ) -> Array:
        source, spans = _get_packed_tokens(batch.source), jnp.asarray(batch.spans)
        attention_mask = build_segment_mask(source.segment_ids, source.segment_ids)
        phrase_logits = SpanHead(weights, self.dtype)(encoder_states, source.positions, attention_mask, spans, dropout)
        return losses.compute_span_loss(phrase_logits, spans[..., PHRASE_INDEX], spans[..., SPAN_LABEL])
