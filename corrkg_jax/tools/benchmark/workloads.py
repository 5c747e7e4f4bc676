"""The workload of each benchmark task. All of them call the code that the commands run."""

import itertools
import tempfile
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from joblib import cpu_count

from corrkg_jax.extraction.extractor import KeyphraseExtractor
from corrkg_jax.extraction.settings import Method
from corrkg_jax.generator import KeyphraseGenerator
from corrkg_jax.host import choose_worker_count
from corrkg_jax.losses import compute_cosine_cost
from corrkg_jax.models.config import BartConfig
from corrkg_jax.ranking.settings import DecodeSettings
from corrkg_jax.runtime.precision import choose_float_dtype
from corrkg_jax.runtime.sharding import create_data_parallel_mesh
from corrkg_jax.text.model_format import TextFormat
from corrkg_jax.tools.benchmark import synthetic
from corrkg_jax.tools.benchmark.instant_device import InstantGenerator
from corrkg_jax.tools.benchmark.settings import BenchmarkSettings
from corrkg_jax.training.config import HeadSettings, TrainSettings, TransportSettings
from corrkg_jax.training.data.batching import BatchLoader
from corrkg_jax.training.data.cache import ExampleStore, write_examples
from corrkg_jax.training.data.encoding import ExampleEncoder
from corrkg_jax.training.objective import Objective
from corrkg_jax.training.step import TrainStep
from corrkg_jax.transport import ipot

_TRANSPORT_SHAPE = (256, 32)
_TRANSPORT_EMBEDDING_SIZE = 16
_TRANSPORT_ITERATIONS = 120
_MAX_SOURCE_TOKENS = 512
_MAX_TARGET_TOKENS = 128
_SCHEDULE_STEP_COUNT = 10**6
_DEFAULT_EXTRACTION_COUNT = 2000
_HOST_DOCUMENTS_PER_PROCESS = 512


class Workload(NamedTuple):
    run: Callable[[], Any]
    """Blocks until its results are ready."""
    item_count: int
    """The number of problems or documents in one run."""
    dtype: str | None = None
    operation_count: float = 0
    """The multiplications and additions in the matmuls of one run, excluding padding."""
    device_count: int = 1
    int8_operation_count: float = 0
    """The part of `operation_count` that is computed in int8 instead of `dtype`."""
    worker_count: int | None = None


def _choose_item_count(settings: BenchmarkSettings, cpu_default: int, accelerator_default: int) -> int:
    return settings.count or (cpu_default if jax.default_backend() == "cpu" else accelerator_default)


def count_forward_operations(
    config: BartConfig, source_length: int, target_length: int, beam_count: int = 1, output_size: int | None = None
) -> int:
    """Count the matmul operations of one document's forward pass, excluding the span head's, which are negligible.

    Each of `beam_count` hypotheses has `target_length` tokens. `output_size` defaults to the size of the vocabulary.
    """
    width = config.d_model
    # The following terms are in units of 2 * width operations per token.
    encoder_cost = config.encoder_layers * (4 * width + 2 * config.encoder_ffn_dim + 2 * source_length)
    key_value_cost = config.decoder_layers * 2 * width if beam_count else 0
    decoder_cost = config.decoder_layers * (6 * width + 2 * config.decoder_ffn_dim + 2 * source_length + target_length)
    output_cost = output_size or config.vocab_size
    source_cost = source_length * (encoder_cost + key_value_cost)
    target_cost = beam_count * target_length * (decoder_cost + output_cost)
    return 2 * width * (source_cost + target_cost)


def build_transport_workload(case: str, settings: BenchmarkSettings) -> Workload:
    problem_count = _choose_item_count(settings, cpu_default=48, accelerator_default=1024)
    rng = np.random.default_rng(0)
    sources, targets = (
        jnp.asarray(rng.normal(size=(problem_count, length, _TRANSPORT_EMBEDDING_SIZE))) for length in _TRANSPORT_SHAPE
    )
    cost = compute_cosine_cost(sources, targets)
    masses = jax.device_put(rng.dirichlet(np.ones(sources.shape[1]), problem_count))
    iterations = None if case == "converged" else _TRANSPORT_ITERATIONS

    def compute_total_distance(cost: jax.Array, masses: jax.Array) -> jax.Array:
        return ipot(cost, masses, iterations=iterations).distance.sum()

    solve = jax.jit(jax.grad(compute_total_distance, (0, 1)) if case == "gradient" else compute_total_distance)
    operation_count = 4 * (iterations or 0) * cost.size  # A step is two matrix-vector products.
    return Workload(lambda: jax.block_until_ready(solve(cost, masses)), problem_count, "float32", operation_count)


def build_training_workload(case: str, settings: BenchmarkSettings) -> Workload:
    """One run packs a batch and takes one AdamW step on all weights, with dropout."""
    model = synthetic.generate_model(settings.size)
    config = synthetic.CONFIG_BY_SIZE[settings.size]
    batch_size = _choose_item_count(settings, cpu_default=8, accelerator_default=48 * jax.local_device_count())
    mesh = create_data_parallel_mesh()
    dtype = settings.dtype or choose_float_dtype()
    has_head = case == "with span head"

    encoder = ExampleEncoder(model.tokenizer, TextFormat(), _MAX_SOURCE_TOKENS, _MAX_TARGET_TOKENS, has_spans=has_head)
    chunk = encoder.encode_documents(synthetic.generate_documents(batch_size))
    with tempfile.TemporaryDirectory() as directory:
        write_examples("the benchmark", [chunk], Path(directory))
        batches = BatchLoader(ExampleStore(Path(directory)), batch_size, mesh.device_count, None, has_spans=has_head)

    transport = TransportSettings(weight=0) if case == "likelihood only" else TransportSettings()
    weights = model.weights | (model.head_weights if has_head else {})
    objective = Objective(config, dtype, mesh, transport, head_weight=HeadSettings().weight if has_head else 0.0)
    train_step = TrainStep(objective, TrainSettings(), _SCHEDULE_STEP_COUNT, weights)
    state = train_step.initialize_state(weights)
    step_indices = itertools.count()

    def run_step() -> Any:
        nonlocal state
        outputs = train_step.run_step(state, {}, batches[0], seed=0, step=next(step_indices))
        state, metrics = jax.block_until_ready(outputs)
        return metrics

    # The transport loss's expected embedding is a second matmul over the vocabulary.
    output_size = config.vocab_size * (2 if transport.weight else 1)
    forward_count = sum(
        count_forward_operations(config, example.source_length, example.target_length, output_size=output_size)
        for example in chunk.metadata
    )
    # The backward pass has twice the operations of the forward pass.
    return Workload(run_step, batch_size, dtype, 3 * forward_count, mesh.device_count)


def _build_decode_settings(case: str, settings: BenchmarkSettings, is_accelerated: bool) -> DecodeSettings:
    """The worker count is explicit, because a benchmark runs in a subprocess, which by default starts none."""
    return DecodeSettings(
        dtype=settings.dtype,
        max_new_tokens=synthetic.TARGET_TOKEN_COUNT,
        fast=case == "fast",
        paper=case == "paper",
        workers=choose_worker_count(cpu_count(), is_accelerated) if settings.workers is None else settings.workers,
    )


def build_decoding_workload(case: str, settings: BenchmarkSettings) -> Workload:
    """One run turns texts into phrases. Random weights never emit EOS, so the search stops at a typical length."""
    model = synthetic.generate_model(settings.size)
    config = synthetic.CONFIG_BY_SIZE[settings.size]
    device_count = jax.local_device_count()
    document_count = _choose_item_count(settings, cpu_default=32, accelerator_default=1024 * device_count)
    documents = synthetic.generate_documents(document_count)
    generator = KeyphraseGenerator(model, _build_decode_settings(case, settings, jax.default_backend() != "cpu"))

    decoder = generator.runners.decoder
    beam_count = decoder.config.search.beam_count if decoder else 0
    shortlist_size = decoder.config.shortlist_size if decoder else None
    # Until the first token that is not forced, a document has a single hypothesis.
    step_count = synthetic.TARGET_TOKEN_COUNT - 2
    windows = [window for document in documents for window in generator.pipeline.preprocess(document).windows]
    operation_count = sum(
        count_forward_operations(config, len(window.token_ids), step_count, beam_count, shortlist_size)
        for window in windows
    )
    has_int8_logits = decoder is not None and decoder.config.has_int8_logits and not shortlist_size
    int8_row_count = len(windows) * step_count * beam_count if has_int8_logits else 0
    return Workload(
        run=lambda: list(generator.predict(documents)),
        item_count=document_count,
        dtype=generator.runners.precision.name,
        operation_count=operation_count,
        device_count=device_count,
        int8_operation_count=2 * int8_row_count * config.d_model * config.vocab_size,
    )


def build_host_workload(case: str, settings: BenchmarkSettings) -> Workload:
    """One run turns texts into phrases, with a device that answers at once. It keeps only the last record."""
    decode_settings = _build_decode_settings(case, settings, is_accelerated=True)
    generator = InstantGenerator(synthetic.generate_model(settings.size, has_bart_weights=False), decode_settings)
    worker_count = decode_settings.workers or 0
    documents = synthetic.generate_documents(settings.count or _HOST_DOCUMENTS_PER_PROCESS * (1 + worker_count))
    return Workload(lambda: deque(generator.predict(documents), maxlen=1), len(documents), worker_count=worker_count)


def build_extraction_workload(case: str, settings: BenchmarkSettings) -> Workload:
    documents = synthetic.generate_documents(settings.count or _DEFAULT_EXTRACTION_COUNT)
    return Workload(lambda: list(KeyphraseExtractor(cast(Method, case)).predict(documents)), len(documents))


WORKLOAD_BUILDERS = {
    "transport": build_transport_workload,
    "train": build_training_workload,
    "decode": build_decoding_workload,
    "extract": build_extraction_workload,
    "host": build_host_workload,
}
