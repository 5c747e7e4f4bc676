"""`train_model`: a complete training run, which `corrkg train` calls too."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from corrkg_jax.overrides import silence_logger
from corrkg_jax.progress import track_progress, use_progress_factory
from corrkg_jax.training.config import TrainingConfig
from corrkg_jax.training.config_loading import ConfigSource, load_config
from corrkg_jax.training.run_directory.directory import RunDirectory
from corrkg_jax.training.run_directory.metrics_log import VALIDATION_PREFIX, MetricsRecord, read_metrics

__all__ = ["TrainingResult", "train_model"]

logger = logging.getLogger(__name__)

_DISPLAYED_LOSSES = ("likelihood", "transport", "head")
_SILENCED_PACKAGE_LOGGER = silence_logger("corrkg_jax")


@dataclass(frozen=True)
class TrainingResult:
    """The outputs of a finished run.

    Attributes:
        model_directory: The last model, `<output_dir>/model`, for `KeyphraseGenerator.from_pretrained`.
        metrics: The records of `metrics.jsonl`, one for each logged step, with at least `step` and `loss`.
        best_model_directory: The model with the best validation present F1@M, or None if no F1 was computed.
        output_directory: The run's `output_dir`.
    """

    model_directory: Path
    metrics: list[dict[str, Any]] = field(repr=False)
    best_model_directory: Path | None
    output_directory: Path


def train_model(config: ConfigSource, overrides: Mapping[str, Any] | None = None) -> TrainingResult:
    """Train a model, or resume the interrupted run in `output_dir`. A finished run returns its result again.

    Status messages go to the logger `corrkg_jax` at level INFO. During the steps, SIGINT and SIGTERM save a checkpoint;
    the caller's signal handlers are restored afterwards. After `jax.distributed.initialize`, every process must call
    this function, and only the first one logs.

    Args:
        config: The name of a bundled config such as `"adapt"`, the path of a YAML file, or a mapping with the
            structure of such a file.
        overrides: Values that replace those of `config`, by dotted key: `{"train.epochs": 2}`. `data.train` and
            `data.valid` take a file name, a list of file names or an iterable of labelled `Document`s. Documents are
            identified by their content, so a second call with equal documents continues the same run.

    Returns:
        The model directories and the logged metrics.

    Raises:
        InputError: A setting, the data or the model is invalid, `output_dir` holds another run, the disk is full, or
            the loss is not finite for too many consecutive steps.
        TrainingInterrupted: The process received SIGINT or SIGTERM. The same call resumes the run.
    """
    config = load_config(config, overrides)

    # JAX is imported after validation, so that an invalid setting is reported without that delay.
    import jax

    from corrkg_jax.runtime.compilation import enable_compilation_cache
    from corrkg_jax.runtime.sharding import is_true_in_any_process, propagate_failure

    enable_compilation_cache()
    is_first_process = jax.process_index() == 0
    with ExitStack() as stack:
        stack.enter_context(_preserve_root_logger())
        if not is_first_process:
            stack.enter_context(_SILENCED_PACKAGE_LOGGER)
            stack.enter_context(use_progress_factory(None))
        with propagate_failure():
            run_directory = stack.enter_context(RunDirectory(config, is_owner=is_first_process))
        if is_true_in_any_process(is_first_process and run_directory.model_directory.exists()):
            logger.info("This run is already finished. Its model is in %s.", run_directory.model_directory)
            return _read_result(run_directory)
        _run_trainer(config, run_directory)
        result = _read_result(run_directory)
        best_note = f", and the best by validation in {result.best_model_directory}"
        logger.info("The model is in %s%s.", result.model_directory, best_note if result.best_model_directory else "")
        return result


@contextmanager
def _preserve_root_logger() -> Iterator[None]:
    """Keep the root logger unconfigured. Orbax logs through absl, which calls `basicConfig` if it has no handler."""
    root_logger = logging.getLogger()
    handler = logging.lastResort
    if root_logger.handlers or handler is None:
        yield
        return
    root_logger.addHandler(handler)
    try:
        yield
    finally:
        root_logger.removeHandler(handler)


def _run_trainer(config: TrainingConfig, run_directory: RunDirectory) -> None:
    from corrkg_jax.training.trainer import Trainer  # It takes seconds to import, and a finished run does not need it.

    trainer = Trainer(config, run_directory)
    with (
        track_progress("Training", trainer.step_count, trainer.step, config.train.batch_size) as progress_bar,
        closing(trainer.run_steps()) as records,
    ):
        for record in records:
            losses = [f"{name} {record[name]:.3f}" for name in _DISPLAYED_LOSSES if record.get(name) is not None]
            progress_bar.update(record["step"], "  ".join(losses))
            _log_validation_scores(record)


def _log_validation_scores(record: MetricsRecord) -> None:
    scores = [
        f"{name.removeprefix(VALIDATION_PREFIX)} {value:.3f}"
        for name, value in record.items()
        if name.startswith(VALIDATION_PREFIX) and value is not None
    ]
    if scores:
        step_description = f"at step {record['step']}" if record["step"] else "before training"
        logger.info("Validation %s: %s", step_description, ", ".join(scores))


def _read_result(run_directory: RunDirectory) -> TrainingResult:
    best_directory = run_directory.best_model_directory
    return TrainingResult(
        model_directory=run_directory.model_directory,
        metrics=read_metrics(run_directory.metrics_path),
        best_model_directory=best_directory if best_directory.exists() else None,
        output_directory=run_directory.path,
    )
