"""Calibrates a model on labelled documents, and writes the result as a new model directory."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from corrkg_jax.calibration.plot import plot_sweep
from corrkg_jax.calibration.rankers import CalibrationResult, calibrate_head_rankers, calibrate_vote_rankers
from corrkg_jax.calibration.samples import CalibrationSample
from corrkg_jax.errors import InputError
from corrkg_jax.model_outputs import CachedModelOutputs
from corrkg_jax.models.checkpoint.bundle import ModelBundle
from corrkg_jax.models.checkpoint.metadata import load_model_description
from corrkg_jax.pipeline import Pipeline
from corrkg_jax.progress import track_progress
from corrkg_jax.ranking.model_output import ModelOutput
from corrkg_jax.ranking.settings import DecodeSettings
from corrkg_jax.storage import write_directory_atomically, write_json
from corrkg_jax.types import Document

logger = logging.getLogger(__name__)

MIN_LABELLED_DOCUMENTS = 20
PLOT_FILE_NAME = "thresholds.png"
REPORT_FILE_NAME = "calibration.json"
_F1_DECIMALS = 5


def calibrate_model(
    model_name: str,
    settings: DecodeSettings,
    documents: Sequence[Document],
    output_directory: Path,
    reuse_path: Path | None = None,
) -> CalibrationResult:
    """Fit the ranker of `model_name` to `documents`, and write the model, a report and a plot to `output_directory`.

    If `reuse_path` is given, the model's outputs are read from that output of `decode --hypotheses`.
    """
    labelled_count = sum(bool(document.keyphrases) for document in documents)
    if labelled_count < MIN_LABELLED_DOCUMENTS:
        raise InputError(
            f"Calibration needs at least {MIN_LABELLED_DOCUMENTS} documents with keyphrases, not {labelled_count}."
        )
    with write_directory_atomically(output_directory) as directory:
        pipeline, output_stream = _open_model_outputs(model_name, settings, documents, reuse_path)
        outputs = _collect_labelled_outputs(output_stream, documents)
        samples = _build_samples(pipeline, outputs, documents)
        if pipeline.uses_span_head:
            fast_settings = DecodeSettings(fast=True, max_source_tokens=settings.max_source_tokens)
            fast_pipeline = Pipeline(load_model_description(model_name), fast_settings)
            unsearched_samples = _build_samples(fast_pipeline, outputs, documents) if pipeline.beam_count else samples
            result = calibrate_head_rankers(samples, unsearched_samples, pipeline)
        else:
            result = calibrate_vote_rankers(samples, pipeline)
        _write_calibrated_model(model_name, result, directory)
    if labelled_count < len(documents):
        logger.info(f"Skipped {len(documents) - labelled_count:,} documents that have no keyphrases.")
    return result


def _open_model_outputs(
    model_name: str, settings: DecodeSettings, documents: Sequence[Document], reuse_path: Path | None
) -> tuple[Pipeline, Iterator[ModelOutput]]:
    """Return the pipeline and the model's outputs for `documents`, in any order."""
    if reuse_path:
        cached_outputs = CachedModelOutputs(model_name, settings, documents, reuse_path)
        return cached_outputs.pipeline, cached_outputs.iterate_outputs()
    from corrkg_jax.generator import KeyphraseGenerator  # Imports JAX.

    generator = KeyphraseGenerator.from_pretrained(model_name, **dict(settings))
    return generator.pipeline, generator.compute_model_outputs(documents)


def _collect_labelled_outputs(outputs: Iterable[ModelOutput], documents: Sequence[Document]) -> list[ModelOutput]:
    """Return the outputs of those `documents` that have keyphrases, in input order."""
    labelled_outputs = []
    with track_progress("Decoding", len(documents)) as progress_bar:
        for output in outputs:
            if documents[output.document_index].keyphrases:
                labelled_outputs.append(output)
            progress_bar.advance()
    return sorted(labelled_outputs, key=lambda output: output.document_index)


def _build_samples(
    pipeline: Pipeline, outputs: Iterable[ModelOutput], documents: Sequence[Document]
) -> list[CalibrationSample]:
    samples = []
    for output in outputs:
        table = pipeline.propose(output.preprocessed, output.beams if pipeline.beam_count else (), output.scores)
        samples.append(CalibrationSample(pipeline, documents[output.document_index], table))
    return samples


def _write_calibrated_model(model_name: str, result: CalibrationResult, directory: Path) -> None:
    model = ModelBundle.load(model_name)
    selection = asdict(result.ranker_config)
    if not model.has_span_head:
        del selection["head"]
    replace(model, metadata=replace(model.metadata, selection=selection)).save(directory)
    sweep_entries = {"cuts": list(result.sweep.thresholds), "sweep": result.sweep.f1.round(_F1_DECIMALS).tolist()}
    write_json(directory / REPORT_FILE_NAME, result.report | sweep_entries)
    plot_sweep(directory / PLOT_FILE_NAME, result.sweep)
