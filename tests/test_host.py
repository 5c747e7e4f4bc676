"""The host's stages give the same records in batches and in worker processes as for single documents."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.special import log_softmax

from corrkg_jax import DecodeSettings, Document, InputError, generator
from corrkg_jax.host import HostStages, choose_worker_count
from corrkg_jax.models.keyword_classifier import KeywordClassifier, serialize_classifier
from corrkg_jax.models.span_head import init_head_weights
from corrkg_jax.pipeline import Pipeline
from corrkg_jax.preprocessing.text_batch import BATCH_DOCUMENT_COUNT
from corrkg_jax.text.names import find_names_and_list_items
from corrkg_jax.text.noun_phrases import find_phrase_endings
from corrkg_jax.tools.benchmark.instant_device import InstantGenerator

FRAGMENTS = [
    *("ferritic ", "and ", "steels", "peat bogs", "type 2 ", "SARS-CoV-2", "oak-based ", "Gulf of ", "Guinea", "(CA"),
    *(") ", "Chad's ", "the ", "E. ", "coli", "\n", ". ", " ", "<b>", "café", "bat", "cat"),
]
TEXTS = [
    f"<i>Peat bogs</i> of type {index} hold water. We cut oak and drain site S{index} in the Gulf of Guinea."
    for index in range(BATCH_DOCUMENT_COUNT + 3)
]


def describe_analyses(document):
    spans, index = document.phrase_spans, document.phrase_index
    return (
        {name: list(values) for name, values in vars(spans).items()},
        [[mention[:4] for mention in index.find_mentions(form)] for form in index.forms],
        index.find_entity_spans(),
        document.run_analysis(find_phrase_endings),
        document.run_analysis(find_names_and_list_items),
    )


@settings(max_examples=30)
@given(st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join), min_size=2, max_size=4))
@example(["It is ferritic and", "martensitic steels", "", "An atomic (CA", ") actions", "the of"])
@example(["cat", "bat", "cat"])  # Their hashes differ by 1, as their document indices do.
def test_analyses_of_a_document_do_not_depend_on_its_batch(tiny_model, texts):
    pipeline, documents = Pipeline(tiny_model, DecodeSettings()), [Document("1", text) for text in texts]
    expected = [describe_analyses(pipeline.preprocess(document)) for document in documents]
    assert list(map(describe_analyses, pipeline.preprocess_batch(documents))) == expected


@pytest.fixture(scope="module")
def keyword_tensors():
    rng = np.random.default_rng(0)
    texts = ["peat bog", "water", "oak", *(f"topic{first}{second}" for first in "bcdfghj" for second in "klmnpqrt")]
    count = len(texts)
    shapes = {"vectors": (count, 8), "widen": (8, 4), "narrow": (4, 8), "gate_signs": 3, "bonus_signs": 3}
    shapes |= dict.fromkeys(("biases", "gates", "bonuses"), count)
    weights = {name: rng.normal(size=shape) for name, shape in shapes.items()}
    return serialize_classifier(texts, weights | {"gates": np.full(count, 5)})


def test_keyword_scores_of_a_batch_equal_a_softmax_over_all_keywords(tiny_model, keyword_tensors):
    classifier = KeywordClassifier(keyword_tensors)
    documents = [Document("1", text) for text in ("Oak.", "Sand.", "Water.")]
    batch = Pipeline(tiny_model, DecodeSettings()).preprocess_batch(documents)
    oak_scores, sand_scores, water_scores = (document.run_analysis(classifier.score_keywords) for document in batch)

    assert sand_scores == {}
    weights = {name: tensor.astype(float) for name, tensor in keyword_tensors.items()}
    vectors = weights["vectors"] * weights["steps"]
    for actual, present_index in ((oak_scores, 2), (water_scores, 1)):
        pooled = vectors[present_index] / np.sqrt(np.mean(vectors[present_index] ** 2))
        logits = vectors @ (pooled + np.maximum(pooled @ weights["widen"], 0) @ weights["narrow"]) + weights["biases"]
        logits[present_index] += weights["bonuses"][present_index] + weights["bonus_signs"] @ [0, 1, 1]
        absent_indices = [index for index in np.argsort(-logits) if index != present_index][:40]
        expected = {classifier.texts[index]: log_softmax(logits)[index] for index in (present_index, *absent_indices)}
        assert actual == pytest.approx(expected, abs=1e-3)
        assert list(actual.values()) == sorted(actual.values(), reverse=True)


def drop_keyword_scores(prediction):
    """The last decimal of a keyword's score may depend on the batch."""
    evidence = prediction.evidence
    return replace(prediction, evidence=evidence and (evidence.spans, set(evidence.keywords)))


@pytest.fixture(scope="module")
def create_generator(tiny_model, keyword_tensors):
    head_weights = init_head_weights(tiny_model.config.d_model, 8, layer_count=1, seed=0)
    model = replace(tiny_model, has_span_head=True, head_weights=head_weights, keyword_weights=keyword_tensors)
    return lambda **options: InstantGenerator(model, DecodeSettings(**options))


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{"beams": 2, "max_source_tokens": 64, "vocabulary": {"oak": "Quercus"}}, {"paper": True, "beams": 4}]
)
def test_workers_give_the_records_warnings_and_errors_of_the_main_process(create_generator, monkeypatch, options):
    texts = [*TEXTS, "", "Теория графов"]
    serial_generator, parallel_generator = (
        create_generator(workers=0, **options),
        create_generator(workers=1, **options),
    )
    expected = list(serial_generator.predict(texts))
    expected_top = serial_generator.generate(TEXTS, top=1)
    assert all(expected_top)
    monkeypatch.setattr(Pipeline, "preprocess", None)
    monkeypatch.setattr(Pipeline, "predict", None)

    predictions = parallel_generator.predict([*texts, b"bytes"])

    actual = [next(predictions) for _ in texts]
    with pytest.raises(InputError, match=f"Text {len(texts) + 1} should be"):
        next(predictions)
    assert list(map(drop_keyword_scores, actual)) == list(map(drop_keyword_scores, expected))
    assert parallel_generator.generate(TEXTS, top=1) == expected_top
    worker_modules = parallel_generator._worker_pool.map_tasks(lambda *_: list(sys.modules), [0], lambda: True)
    assert {"jax", "corrkg_jax.host"}.intersection(*worker_modules) == {"corrkg_jax.host"}


@pytest.mark.parametrize(("options", "has_shortlist"), [({}, True), ({"fast": True}, False), ({"paper": True}, False)])
def test_required_tokens_are_prepared_only_for_a_shortlist(tiny_model, options, has_shortlist):
    pipeline = Pipeline(replace(tiny_model, has_span_head=True), DecodeSettings(**options))
    ((_, (window,)),) = HostStages(pipeline, {}).prepare_documents([Document("1", "OAK")])
    assert (window.required_token_ids is not None) == has_shortlist
    if has_shortlist:
        assert set(tiny_model.tokenizer.encode(["OAK oaks;"])[0].token_ids) <= set(window.required_token_ids)


@pytest.mark.parametrize(("batch_count", "expected"), [(1, False), (2, True)])
def test_workers_start_by_default_only_for_a_large_input(create_generator, monkeypatch, batch_count, expected):
    start_calls = []
    monkeypatch.setattr(generator, "_MIN_DOCUMENTS_TO_START_WORKERS", 2 * BATCH_DOCUMENT_COUNT)
    monkeypatch.setattr(generator.WorkerPool, "start_workers", lambda pool: bool(start_calls.append(pool)))
    create_generator(fast=True).generate([""] * batch_count * BATCH_DOCUMENT_COUNT)
    assert bool(start_calls) == expected


@pytest.mark.parametrize(
    ("core_count", "is_accelerated", "expected"),
    [(2, True, 0), (4, True, 2), (16, True, 14), (200, True, 16), (8, False, 0), (16, False, 2), (64, False, 8)],
)
def test_default_worker_count_leaves_cores_for_the_model(core_count, is_accelerated, expected):
    assert choose_worker_count(core_count, is_accelerated) == expected
