"""The training loop: steps, validation, checkpoints, and the export of the best and the last model."""

import logging
import math
import shutil
import signal
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain
from pathlib import Path

import jax
from jax import Array
from safetensors import SafetensorError

from corrkg_jax.errors import InputError, TrainingInterrupted
from corrkg_jax.models.checkpoint.bundle import ModelBundle
from corrkg_jax.runtime.precision import choose_float_dtype
from corrkg_jax.runtime.sharding import (
    DataParallelMesh,
    create_data_parallel_mesh,
    is_true_in_any_process,
    place_on_devices,
    propagate_failure,
)
from corrkg_jax.storage import read_json, write_directory_atomically, write_json
from corrkg_jax.training.config import TrainingConfig, TrainSettings
from corrkg_jax.training.data.loading import load_training_data
from corrkg_jax.training.initial_model import FrozenModel, load_initial_model, split_model
from corrkg_jax.training.keyword_classifier.fitting import load_or_fit_keyword_classifier
from corrkg_jax.training.objective import Objective
from corrkg_jax.training.run_directory.checkpoints import CheckpointStore
from corrkg_jax.training.run_directory.directory import RunDirectory
from corrkg_jax.training.run_directory.metrics_log import VALIDATION_PREFIX, MetricsLog, MetricsRecord
from corrkg_jax.training.signals import StopSignalHandler
from corrkg_jax.training.step import TrainStep
from corrkg_jax.training.validation import ValidationEvaluator

logger = logging.getLogger(__name__)

_DEFAULT_EPOCH_COUNT = 20
_MAX_CONSECUTIVE_SKIPS = 10
_BEST_MODEL_METRIC = "valid_present_f1@m"
_BEST_METRICS_FILE = "validation.json"


def _compute_step_count(settings: TrainSettings, steps_per_epoch: int) -> int:
    limits = [settings.max_steps, (settings.epochs or 0) * steps_per_epoch]
    return min(filter(None, limits), default=_DEFAULT_EPOCH_COUNT * steps_per_epoch)


def _build_objective(config: TrainingConfig, frozen_model: FrozenModel, mesh: DataParallelMesh) -> Objective:
    model_config = frozen_model.bundle.config
    if (rate := config.model.dropout) is not None:
        model_config = model_config.with_dropout(rate)
    return Objective(
        model_config,
        config.model.dtype or choose_float_dtype(),
        mesh,
        transport=config.ot,
        nll_reduction=config.train.likelihood,
        rematerialize=config.train.rematerialise,
        head_weight=0.0 if frozen_model.head_mode == "none" else config.head.weight,
        is_head_only=frozen_model.head_mode == "alone" or not frozen_model.bundle.has_decoder,
    )


def _replace_non_finite(record: MetricsRecord) -> MetricsRecord:
    """Replace NaN and infinities, which JSON lacks, with None."""
    return {name: value if math.isfinite(value) else None for name, value in record.items()}


class Trainer:
    """Loads the model and the data, and restores the newest checkpoint. `step` counts the completed steps."""

    def __init__(self, config: TrainingConfig, run_directory: RunDirectory) -> None:
        self._config = config
        self._run_directory = run_directory
        self._signal_handler = StopSignalHandler()
        self._consecutive_skip_count = 0

        mesh = create_data_parallel_mesh()
        bundle, head_mode = load_initial_model(config, run_directory.read_record().inherits_head)
        self._initial_bundle = bundle if bundle.has_decoder or bundle.has_span_head else None
        """None if the initial model predicts no phrases."""
        self._data = load_training_data(config, run_directory, bundle, head_mode, mesh.device_count)
        self._steps_per_epoch = self._data.train_loader.steps_per_epoch
        self.step_count = _compute_step_count(config.train, self._steps_per_epoch)
        if config.keywords.count:
            bundle = replace(bundle, keyword_weights=load_or_fit_keyword_classifier(config, run_directory))
        self._frozen_model, initial_weights = split_model(bundle, config, head_mode, self._data.label_words)
        self._objective = _build_objective(config, self._frozen_model, mesh)
        self._train_step = TrainStep(
            self._objective,
            config.train,
            self.step_count,
            initial_weights,
            self._frozen_model.adapter_scale,
            config.head.learning_rate,
        )
        self._log_plan()

        frozen_weights = self._frozen_model.prepare_weights(self._objective.dtype)
        self._frozen_weights = place_on_devices(frozen_weights, mesh.replicated)
        self._checkpoints = CheckpointStore(run_directory.checkpoint_directory)
        restored = self._checkpoints.restore_latest(self._train_step.abstract_state)
        self.step, self._state = restored or (0, self._train_step.initialize_state(initial_weights))
        if restored:
            logger.info("Resuming after step %s.", f"{self.step:,}")

    def run_steps(self) -> Generator[MetricsRecord, None, None]:
        """Train to the last step and export the model, yielding the metrics of every step.

        SIGINT or SIGTERM in any process saves a checkpoint and raises `TrainingInterrupted`.
        """
        evaluator = ValidationEvaluator(self._config)
        with self._signal_handler, closing(self._checkpoints), ExitStack() as stack:
            log = None
            if self._run_directory.is_owner:
                paths = self._run_directory.metrics_path, self._run_directory.tensorboard_directory
                log = stack.enter_context(closing(MetricsLog(*paths, last_step=self.step or -1)))
            pending_records = self._recover_interrupted_validation(log)
            initial_scores = self._validate_initial_model(evaluator)
            for record, is_synchronized in chain(pending_records, self._iterate_records()):
                if initial_scores:  # The first step's losses are those of the initial weights.
                    initial_record = record | {"step": 0, "epoch": 0, "learning_rate": 0} | initial_scores
                    initial_scores = {}
                    if log:
                        log.write(initial_record)
                    yield initial_record
                if is_synchronized and self._is_validation_due():
                    scores = self._validate_model(evaluator, self._build_current_bundle())
                    self._export_if_best(scores)
                    record |= scores
                is_log_due = record["step"] % self._config.train.log_every == 0
                if log and (is_log_due or is_synchronized or "skipped" in record):
                    log.write(record)
                yield record
                if is_synchronized:
                    self._checkpoint_or_stop()
            with propagate_failure():  # Also a barrier, so that no process returns before the model exists.
                self._export_model(self._run_directory.model_directory)
            self._checkpoints.is_run_finished = True
            if self._run_directory.is_owner:
                shutil.rmtree(self._run_directory.scratch_directory, ignore_errors=True)

    def run_step(self) -> dict[str, Array]:
        """Dispatch the next step, and return its metrics without waiting for them."""
        batch = self._data.train_loader[self.step]
        should_stop = self._signal_handler.is_stop_requested
        self._state, metrics = self._train_step.run_step(
            self._state, self._frozen_weights, batch, self._config.seed, self.step, should_stop
        )
        self.step += 1
        return metrics

    def _log_plan(self) -> None:
        devices = f"{self._objective.mesh.device_count} x {jax.devices()[0].device_kind}"
        logger.info("%s steps in %s on %s.", f"{self.step_count:,}", self._objective.dtype, devices)
        if (warmup_steps := self._config.train.warmup_steps) >= self.step_count:
            logger.warning("the run ends before its %s train.warmup_steps do.", f"{warmup_steps:,}")

    def _iterate_records(self) -> Iterator[tuple[MetricsRecord, bool]]:
        """Yield each step's record, and whether it is synchronized: `self._state` is the state after that step.

        Metrics are otherwise read one step late, so that the device computes while the host packs the next batch.
        """
        pending: tuple[int, dict[str, Array]] | None = None
        while self.step < self.step_count:
            metrics = self.run_step()
            should_stop = False
            if pending:
                yield self._fetch_record(*pending), False
                is_distributed = jax.process_count() > 1
                should_stop = bool(pending[1]["stop"]) if is_distributed else self._signal_handler.is_stop_requested
            pending = self.step, metrics
            if should_stop or self._is_validation_due() or self._is_checkpoint_due() or self.step == self.step_count:
                yield self._fetch_record(*pending), True
                pending = None

    def _fetch_record(self, step: int, metrics: dict[str, Array]) -> MetricsRecord:
        self._checkpoints.check_for_errors()
        values = {name: value.item() for name, value in jax.device_get(metrics).items() if name != "stop"}
        record = {"step": step, "epoch": round(step / self._steps_per_epoch, 4), **_replace_non_finite(values)}
        if record["skipped"]:
            self._report_skipped_step(step)
        else:
            self._consecutive_skip_count = 0
            del record["skipped"]
        return record

    def _report_skipped_step(self, step: int) -> None:
        self._consecutive_skip_count += 1
        if self._consecutive_skip_count >= min(_MAX_CONSECUTIVE_SKIPS, math.ceil(self.step_count / 2)):
            raise InputError(
                f"The loss or its gradient is not finite from step {step - self._consecutive_skip_count + 1:,} on, so "
                "training stopped. None of those steps changed the weights. A lower train.learning_rate may help."
            )
        logger.warning("the loss or its gradient is not finite at step %s, so that step is skipped.", f"{step:,}")

    def _is_validation_due(self) -> bool:
        interval = self._config.validation.every or self._steps_per_epoch
        return self._data.valid_loader is not None and (self.step == self.step_count or self.step % interval == 0)

    def _is_checkpoint_due(self) -> bool:
        return self.step % self._config.train.checkpoint_every == 0

    def _is_stop_requested_in_any_process(self) -> bool:
        return is_true_in_any_process(self._signal_handler.is_stop_requested)

    def _checkpoint_or_stop(self) -> None:
        """Save a checkpoint if one is due. If a stop is requested, save one and raise `TrainingInterrupted`."""
        if self._is_stop_requested_in_any_process():
            self._checkpoints.save(self.step, self._state)
            raise TrainingInterrupted(self.step, self._signal_handler.signal_number or signal.SIGTERM)
        # Weights that give no finite loss must not evict a usable checkpoint.
        if self._is_checkpoint_due() and self.step < self.step_count and not self._consecutive_skip_count:
            self._checkpoints.save(self.step, self._state)

    def _recover_interrupted_validation(self, log: MetricsLog | None) -> list[tuple[MetricsRecord, bool]]:
        """If a stop interrupted the validation of the restored step, return that step's record to process again."""
        record = log.pop_unvalidated_record(self.step) if log and self.step and self._is_validation_due() else None
        if not is_true_in_any_process(record is not None):
            return []
        return [(record or {"step": self.step}, True)]

    def _validate_initial_model(self, evaluator: ValidationEvaluator) -> MetricsRecord:
        """Compute the baseline scores before the first step, and release the initial model's memory."""
        bundle, self._initial_bundle = self._initial_bundle, None
        if self.step or not self._data.valid_loader:
            return {}
        scores = self._validate_model(evaluator, bundle or self._build_current_bundle())
        if self._is_stop_requested_in_any_process():
            self._checkpoint_or_stop()
        return scores

    def _validate_model(self, evaluator: ValidationEvaluator, bundle: ModelBundle) -> MetricsRecord:
        """Return the validation metrics. A stop request aborts with none, so that the checkpoint is saved in time."""
        loader = self._data.valid_loader
        assert loader
        batch_sums = []
        for index in range(loader.steps_per_epoch):
            if self._is_stop_requested_in_any_process():
                return {}
            batch_sums.append(self._train_step.evaluate_batch(self._state.weights, self._frozen_weights, loader[index]))
        losses = self._objective.reduce_losses(jax.tree.map(lambda *values: sum(values), *batch_sums))
        scores = {name: float(value) for name, value in losses.items()}
        if math.isfinite(scores["loss"]):
            scores |= evaluator.compute_f1_scores(bundle, lambda: self._signal_handler.is_stop_requested)
        if self._is_stop_requested_in_any_process():
            return {}
        return _replace_non_finite({VALIDATION_PREFIX + name: value for name, value in scores.items()})

    def _build_current_bundle(self) -> ModelBundle:
        local_weights = {name: array.addressable_data(0) for name, array in self._state.weights.items()}
        return self._frozen_model.build_bundle(local_weights)

    def _export_if_best(self, scores: MetricsRecord) -> None:
        if _BEST_MODEL_METRIC not in scores:
            return
        best_metrics_path = self._run_directory.best_model_directory / _BEST_METRICS_FILE
        best_score = read_json(best_metrics_path)[_BEST_MODEL_METRIC] if best_metrics_path.exists() else -1
        if scores[_BEST_MODEL_METRIC] > best_score:
            self._export_model(self._run_directory.best_model_directory, {"step": self.step, **scores})

    def _export_model(self, directory: Path, validation_record: MetricsRecord | None = None) -> None:
        if not self._run_directory.is_owner:
            return
        try:
            with write_directory_atomically(directory) as temporary_directory:
                self._build_current_bundle().save(temporary_directory)
                if validation_record:
                    write_json(temporary_directory / _BEST_METRICS_FILE, validation_record)
        except (OSError, SafetensorError) as error:
            raise InputError(
                f"The model could not be written to {directory}: {error}. The checkpoints are intact. Free some disk "
                "space, and run the same command to resume."
            ) from error
