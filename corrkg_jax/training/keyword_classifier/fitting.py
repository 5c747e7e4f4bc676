"""Fitting the keyword classifier. It needs no encoder, so it uses all of `data.train`."""

import logging
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from corrkg_jax.models.checkpoint.file_names import KEYWORD_CLASSIFIER_FILE
from corrkg_jax.models.checkpoint.weights import HostWeights, read_component, write_component
from corrkg_jax.models.keyword_classifier import MENTION_FEATURE_COUNT, compute_query_and_bonuses, serialize_classifier
from corrkg_jax.progress import track_progress
from corrkg_jax.runtime.compilation import jit_with_cpu_options
from corrkg_jax.runtime.matmul import matmul
from corrkg_jax.runtime.precision import choose_float_dtype
from corrkg_jax.storage import write_file_atomically
from corrkg_jax.training.config import TrainingConfig
from corrkg_jax.training.data.splits import DataSplits
from corrkg_jax.training.keyword_classifier.dataset import KeywordDataset, build_keyword_dataset
from corrkg_jax.training.run_directory.directory import RunDirectory

logger = logging.getLogger(__name__)

_VECTOR_SIZE = 192
_HIDDEN_SIZE = 512
_MAX_BATCH_SIZE = 512
_MIN_STEPS_PER_EPOCH = 8
_PEAK_LEARNING_RATE = 4e-3
_STEPS_PER_WARMUP_STEP = 20
_WEIGHT_DECAY = 0.3
_LABEL_DROP_RATE = 0.4
"""Dropping the mention of a label creates an additional example of an absent keyword."""
_NON_LABEL_DROP_RATE = 0.2
_SCALAR_WEIGHT_NAMES = ("biases", "gates", "bonuses", "gate_signs", "bonus_signs")
"""These have one scalar per keyword or feature. They get a higher learning rate and no weight decay."""
_SCALAR_LEARNING_RATE_FACTOR = 4


def _initialize_weights(dataset: KeywordDataset, rng: np.random.Generator) -> HostWeights:
    """Initialize the matrices randomly, and the biases, bonuses and gates from smoothed keyword frequencies."""
    keyword_count, document_count = len(dataset.texts), len(dataset.labels)
    is_label = (dataset.mentioned_keywords[:, :, None] == dataset.labels[:, None]).any(axis=2)
    mention_counts, label_counts, present_label_counts = (
        np.bincount(indices[indices >= 0], minlength=keyword_count)
        for indices in (dataset.mentioned_keywords, dataset.labels, dataset.mentioned_keywords[is_label])
    )
    biases = np.log((label_counts - present_label_counts + 1) / document_count)
    weights = {
        "vectors": rng.normal(0, 0.01, (keyword_count, _VECTOR_SIZE)),
        "biases": biases,
        "gates": np.log((document_count + 2) / (mention_counts + 1)) / 5,
        "bonuses": (np.log((present_label_counts + 0.5) / (mention_counts + 10)) - biases) / 2,
        "gate_signs": np.full(MENTION_FEATURE_COUNT, 0.5),
        "bonus_signs": np.full(MENTION_FEATURE_COUNT, 0.5),
        "widen": rng.normal(0, _VECTOR_SIZE**-0.5, (_VECTOR_SIZE, _HIDDEN_SIZE)),
        "narrow": rng.normal(0, 0.01, (_HIDDEN_SIZE, _VECTOR_SIZE)),
    }
    return {name: array.astype(np.float32) for name, array in weights.items()}


def _compute_loss(
    weights: dict[str, Array], mentioned_keywords: Array, features: Array, labels: Array, dropout_key: Array
) -> Array:
    """Return the softmax cross-entropy, summed over each document's labels and averaged over the documents."""
    is_label = (mentioned_keywords[:, :, None] == labels[:, None]).any(axis=2)
    drop_rates = jnp.where(is_label, _LABEL_DROP_RATE, _NON_LABEL_DROP_RATE)
    is_dropped = jax.random.uniform(dropout_key, mentioned_keywords.shape) < drop_rates
    mask = (mentioned_keywords >= 0) & ~is_dropped
    query, bonuses = compute_query_and_bonuses(weights, mentioned_keywords, features.astype(jnp.float32), mask)
    logits = matmul(query, weights["vectors"], choose_float_dtype(), transpose_right=True) + weights["biases"][None]
    logits = logits.at[jnp.arange(len(logits))[:, None], mentioned_keywords].add(bonuses)
    label_nll = jax.nn.logsumexp(logits, axis=1, keepdims=True) - jnp.take_along_axis(logits, labels, axis=1)
    return jnp.where(labels >= 0, label_nll, 0).sum() / len(logits)


def _build_optimizer(weights: HostWeights, step_count: int) -> optax.GradientTransformation:
    warmup_steps = step_count // _STEPS_PER_WARMUP_STEP
    schedule = optax.warmup_cosine_decay_schedule(0, _PEAK_LEARNING_RATE, warmup_steps, step_count)
    scalar_mask = {name: name in _SCALAR_WEIGHT_NAMES for name in weights}
    decay_mask = {name: name not in _SCALAR_WEIGHT_NAMES for name in weights}
    return optax.chain(
        optax.adamw(schedule, weight_decay=_WEIGHT_DECAY, mask=decay_mask),
        optax.masked(optax.scale(_SCALAR_LEARNING_RATE_FACTOR), scalar_mask),
    )


def fit_keyword_classifier(dataset: KeywordDataset, epoch_count: int, seed: int) -> HostWeights:
    """Return the tensors of keywords.safetensors."""
    rng = np.random.default_rng(seed)
    labelled_indices = np.flatnonzero((dataset.labels >= 0).any(axis=1))
    batch_size = min(_MAX_BATCH_SIZE, math.ceil(len(labelled_indices) / _MIN_STEPS_PER_EPOCH))
    order = np.concatenate([rng.permutation(labelled_indices) for _ in range(epoch_count)])
    batches = order[: len(order) // batch_size * batch_size].reshape(-1, batch_size)
    weights: Any = _initialize_weights(dataset, rng)
    optimizer = _build_optimizer(weights, len(batches))

    def update_weights(weights: Any, optimizer_state: Any, batch: tuple[Array, Array, Array], step: Array) -> Any:
        gradients = jax.grad(_compute_loss)(weights, *batch, jax.random.fold_in(jax.random.key(seed), step))
        updates, optimizer_state = optimizer.update(gradients, optimizer_state, weights)
        return optax.apply_updates(weights, updates), optimizer_state

    jitted_update = jit_with_cpu_options(update_weights, donate_argnums=(0, 1))
    optimizer_state = optimizer.init(weights)
    with track_progress("Learning keywords", len(batches), documents_per_step=batch_size) as progress_bar:
        for step, indices in enumerate(batches):
            batch = dataset.mentioned_keywords[indices], dataset.mention_features[indices], dataset.labels[indices]
            weights, optimizer_state = jitted_update(weights, optimizer_state, batch, np.int32(step))
            jax.block_until_ready((weights, optimizer_state))
            progress_bar.advance()
    return serialize_classifier(dataset.texts, jax.device_get(weights))


def load_or_fit_keyword_classifier(config: TrainingConfig, run_directory: RunDirectory) -> HostWeights:
    """Return the classifier's tensors. They are kept in the scratch directory, where a resumed run finds them."""
    path = run_directory.scratch_directory / KEYWORD_CLASSIFIER_FILE
    if stored_tensors := read_component(path):
        return stored_tensors
    logger.info("Finding the most frequent keywords of data.train.")
    dataset = build_keyword_dataset(DataSplits(config.data).read_all_train, config.keywords.count)
    tensors = fit_keyword_classifier(dataset, config.keywords.epochs, config.seed)
    if run_directory.is_owner:
        path.parent.mkdir(exist_ok=True, mode=0o700)
        with write_file_atomically(path) as temporary_path:
            write_component(temporary_path, tensors)
    return tensors
