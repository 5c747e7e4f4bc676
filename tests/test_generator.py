"""`KeyphraseGenerator`, on a tiny model that has memorized six documents and on one with a span head."""

import json
import os
import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from threading import Barrier

import jax
import joblib
import pytest
from samples import TOPIC_BY_WORD, generate_records, parse_json_lines

from corrkg_jax import Document, InputError, KeyphraseExtractor, KeyphraseGenerator
from corrkg_jax.inference.encoder_runner import EncoderRunner
from corrkg_jax.models import ModelBundle

pytestmark = pytest.mark.slow

TEXTS = [f"{record['title']}. {record['abstract']}" for record in generate_records(4, seed=5)]


@pytest.fixture
def load_generator(training_run_directory):
    def load_with_options(**options):
        model_directory = training_run_directory / "completed/model"
        return KeyphraseGenerator.from_pretrained(model_directory, **{"beams": 4, "dtype": "float32"} | options)

    return load_with_options


@pytest.fixture
def span_head_generator(span_head_run_directory, single_device):
    return KeyphraseGenerator.from_pretrained(span_head_run_directory / "completed/model", fast=True, dtype="float32")


def list_texts(keyphrases):
    return [keyphrase.text for keyphrase in keyphrases]


def test_generate_on_several_devices_matches_single_texts_and_cli(load_generator, run_decode):
    generator = load_generator(batch_size=2)
    texts = [f"{word}. On {word.upper()}." for word in TOPIC_BY_WORD]

    actual = generator.generate(iter(texts * 7))

    assert actual == [generator.generate(text) for text in texts] * 7
    (record,) = parse_json_lines(run_decode("--text", texts[0])[1])
    expected = [keyphrase | {"uri": None} for keyphrase in record["keyphrases"]]
    assert json.loads(json.dumps([vars(keyphrase) for keyphrase in actual[0]])) == expected


def test_generate_handles_empty_non_english_and_invalid_texts(load_generator):
    generator = load_generator(batch_size=2)
    assert generator.generate([]) == []
    assert generator.generate([Document("a", "")]) == [[]]
    with pytest.warns(UserWarning, match="not seem to be in English"):
        generator.generate("Теория графов")
    with pytest.raises(InputError, match="Text 2"):
        generator.generate(["a", b"b"])
    with pytest.raises(InputError, match="keys"):
        generator.generate({"title": "a"})


def test_predict_bounds_read_ahead_on_infinite_stream(load_generator):
    batch_size, read_counter = 2, count()
    predictions = load_generator(batch_size=batch_size).predict(f"Wind {index}" for index in read_counter)
    assert len(list(islice(predictions, 3))) == 3
    assert next(read_counter) <= 32 * batch_size * jax.local_device_count()


def test_predict_yields_earlier_records_before_raising_input_error(load_generator):
    def yield_text_then_raise():
        yield "Wind"
        raise InputError("damaged")

    predictions = load_generator(batch_size=2).predict(yield_text_then_raise())
    assert next(predictions).id == "1"
    with pytest.raises(InputError, match="damaged"):
        next(predictions)


@pytest.mark.jax
def test_generate_does_not_recompile_for_new_lengths(load_generator, caplog, single_device):
    generator = load_generator()
    texts = ["Wind" + " x" * (index % 25) + "." * (index // 25) for index in range(100)]
    generator.generate(texts[::4] * 4)
    with jax.log_compiles():
        assert len(generator.generate(texts)) == 100
    assert "Compiling" not in caplog.text


def test_predict_drops_unfinished_phrase_of_truncated_beam(load_generator):
    (prediction,) = load_generator(beams=1, max_new_tokens=11, paper=True).predict(["Wind. On WIND."])
    assert prediction.hypotheses == (" wind; ai",)
    assert list_texts(prediction.keyphrases) == ["wind"]


def test_predict_encodes_each_document_once_for_head_and_search(span_head_run_directory, single_device, monkeypatch):
    encoded_indices, encode_batch = [], EncoderRunner.encode_batch

    def record_batch(runner, batch, device):
        encoded_indices.extend(batch.source_indices)
        return encode_batch(runner, batch, device)

    monkeypatch.setattr(EncoderRunner, "encode_batch", record_batch)
    options = {"dtype": "float32", "max_new_tokens": 4, "batch_size": 4}
    generator = KeyphraseGenerator.from_pretrained(span_head_run_directory / "completed/model", **options)

    predictions = list(generator.predict(TEXTS))

    assert all(prediction.beams for prediction in predictions)
    assert all(prediction.evidence.spans for prediction in predictions)
    assert sorted(encoded_indices) == list(range(len(TEXTS)))


def test_revote_recomputes_evidence_of_long_document(span_head_run_directory, single_device):
    options = {"fast": True, "dtype": "float32", "batch_size": 4}
    generator = KeyphraseGenerator.from_pretrained(span_head_run_directory / "completed/model", **options)
    document = Document("1", " ".join(f"We saw the oak by the dune on day {day}." for day in range(12)), "Coral")
    assert len(generator.pipeline.preprocess(document).windows) > 3

    (prediction,) = generator.predict([document])

    assert prediction.keyphrases[0].text == "Coral"
    assert generator.revote(document, prediction.beams) == prediction
    assert generator.revote(document, prediction.beams, prediction.evidence) == prediction


def test_concurrent_first_calls_build_runners_once(span_head_generator, monkeypatch):
    merged_bundles, merge_adapter = [], ModelBundle.merge_adapter
    start_barrier = Barrier(len(TEXTS))

    def merge_with_delay(bundle):
        merged_bundles.append(bundle)
        time.sleep(0.3)
        return merge_adapter(bundle)

    def generate_after_barrier(text):
        start_barrier.wait()
        return span_head_generator.generate(text)

    monkeypatch.setattr(ModelBundle, "merge_adapter", merge_with_delay)
    with ThreadPoolExecutor(len(TEXTS)) as executor:
        actual = list(executor.map(generate_after_barrier, TEXTS))

    assert len(merged_bundles) == 1
    assert all(actual)
    assert actual == [span_head_generator.generate(text) for text in TEXTS]


def test_pickle_omits_weights_and_reuses_loaded_generator(span_head_generator):
    pickled = pickle.dumps(span_head_generator)
    assert len(pickled) < 1000
    assert pickle.loads(pickled) is pickle.loads(pickle.dumps(span_head_generator))


def test_joblib_workers_run_pickled_generator_and_extractor(span_head_generator):
    extractor = KeyphraseExtractor(top=2, vocabulary={"oak": "Quercus"}).fit(TEXTS)
    methods = span_head_generator.generate, extractor.extract
    expected = [list_texts(method(TEXTS[0])) for method in methods]
    assert all(expected)

    actual = joblib.Parallel(2)(joblib.delayed(method)(TEXTS[0]) for method in methods)

    assert [list_texts(keyphrases) for keyphrases in actual] == expected


def test_generate_in_forked_process_recommends_spawn(span_head_generator, monkeypatch):
    span_head_generator.generate(TEXTS[0])
    monkeypatch.setattr(os, "getpid", lambda: -1)
    with pytest.raises(RuntimeError, match="spawn"):
        span_head_generator.generate(TEXTS[0])
