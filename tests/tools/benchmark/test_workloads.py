"""The benchmark's workloads do the work whose operations they count."""

import jax
import numpy as np
import pytest

from corrkg_jax.models import Bart
from corrkg_jax.models.config import compute_weight_shapes
from corrkg_jax.tools.benchmark import synthetic, workloads
from corrkg_jax.tools.benchmark.settings import BenchmarkSettings


@pytest.mark.jax
def test_forward_operation_count_matches_xla_cost_analysis():
    config = synthetic.CONFIG_BY_SIZE["base"]
    source_length, target_length = 200, 20

    def compute_logits(weights, source_ids, target_ids):
        return Bart(config, weights)(source_ids, target_ids).logits

    weights = {name: jax.ShapeDtypeStruct(shape, "float32") for name, shape in compute_weight_shapes(config).items()}
    lowered = jax.jit(compute_logits).lower(
        weights, np.zeros((1, source_length), int), np.zeros((1, target_length), int)
    )
    actual = workloads.count_forward_operations(config, source_length, target_length)
    assert actual == pytest.approx(lowered.cost_analysis()["flops"], rel=0.02)


@pytest.mark.slow
@pytest.mark.parametrize(("case", "beam_count"), [("default", 1), ("fast", 0)])
def test_decoding_workload_runs_span_head_and_full_length_beams(case, beam_count, single_device):
    workload = workloads.build_decoding_workload(case, BenchmarkSettings(size="tiny", dtype="float32", count=1))
    (prediction,) = workload.run()
    assert [beam.is_truncated for beam in prediction.beams] == [True] * beam_count
    assert prediction.keyphrases
    assert prediction.evidence.spans
    assert prediction.evidence.keywords


@pytest.mark.slow
def test_training_workload_takes_optimizer_steps():
    settings = BenchmarkSettings(size="tiny", dtype="float32", count=4)
    workload = workloads.build_training_workload("with span head", settings)
    first_metrics, second_metrics = workload.run(), workload.run()
    uniform_nll = np.log(synthetic.CONFIG_BY_SIZE["tiny"].vocab_size)
    assert first_metrics["likelihood"] == pytest.approx(uniform_nll, rel=0.05)
    assert first_metrics["head"] > 0
    assert first_metrics["transport"] > 0
    assert second_metrics["learning_rate"] > first_metrics["learning_rate"]
    assert not second_metrics["skipped"]


@pytest.mark.slow
@pytest.mark.parametrize(("case", "beam_count"), [("default", 1), ("fast", 0), ("paper", 50)])
def test_host_workload_ranks_the_outputs_of_the_instant_device(case, beam_count):
    workload = workloads.build_host_workload(case, BenchmarkSettings(size="tiny", count=3, workers=0))
    (last_prediction,) = workload.run()
    assert last_prediction.id == "2"
    assert len(last_prediction.beams) == beam_count
    assert last_prediction.keyphrases
    assert (last_prediction.evidence is None) == (case == "paper")


def test_extraction_workload_finds_ten_keyphrases_per_document():
    predictions = workloads.build_extraction_workload("tfidf", BenchmarkSettings(count=20)).run()
    assert [len(prediction.keyphrases) for prediction in predictions] == [10] * 20
