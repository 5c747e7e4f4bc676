"""Compare decoding with transformers and CTranslate2 on the same model, and with KeyBERT, on the same documents.

    python benchmarks/decode.py LABELLED.jsonl ... [--documents 25] [--only fast int8] [--output FILE.json]

The first documents of each file are timed, from texts to beams; our time also includes normalization and ranking.
Loading and compilation are excluded. Each peer uses the fastest of a few batch sizes and thread layouts, tuned on the
documents that follow in the files. A peer's F1 is that of our FreqFS on its beams.
"""

import re
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import extract
import peers
from harness import (
    BenchmarkCase,
    create_parser,
    find_fastest_setting,
    print_report,
    run_interleaved_benchmarks,
    score_present_keyphrases,
)

from corrkg_jax import read_documents
from corrkg_jax.models.checkpoint.files import resolve_model_directory
from corrkg_jax.models.checkpoint.metadata import load_model_description
from corrkg_jax.pipeline import Pipeline
from corrkg_jax.ranking.settings import DEFAULT_BEAM_COUNT, DecodeSettings
from corrkg_jax.runtime.precision import choose_float_dtype
from corrkg_jax.tools.benchmark.timing import run_in_subprocess
from corrkg_jax.types import Beam

GENERATOR_OPTIONS = {
    "default": {},
    "--fast": {"fast": True},
    "--paper": {"paper": True},
    "--paper --dtype float32": {"paper": True, "dtype": "float32"},
    "--paper --dtype int8": {"paper": True, "dtype": "int8"},
}


class DecodingSystem(NamedTuple):
    prepare_workload: Callable
    beam_count: int = 0
    """The number of beams that the workload returns per window, or 0 if it returns phrases."""


class PeerInputs(NamedTuple):
    model_directory: Path
    window_texts: list[list[str]]
    """For each timed document, the texts of the windows that our model reads."""
    tuning_texts: list[str]


def prepare_generator(model_name, documents, options):
    from corrkg_jax import KeyphraseGenerator

    generator = KeyphraseGenerator.from_pretrained(model_name, **options)

    def predict_phrases():
        return [[phrase.text for phrase in prediction.keyphrases] for prediction in generator.predict(documents)]

    predict_phrases()
    return predict_phrases, ""


def prepare_keybert(documents, tuning_documents):
    extract_phrases = extract.load_extractor("keybert")
    extract_phrases(tuning_documents)
    return partial(extract_phrases, documents), "10 phrases"


def decode_documents(window_texts, generate_beams):
    """Call `generate_beams` once on all windows, and return the beams grouped by document."""
    hypotheses = iter(generate_beams([text for texts in window_texts for text in texts]))
    return [
        [Beam(text, False, window_index) for window_index in range(len(texts)) for text in next(hypotheses)]
        for texts in window_texts
    ]


def prepare_transformers(inputs, dtype):
    model, tokenizer = peers.load_transformers_model(inputs.model_directory, dtype)
    generate_beams = partial(peers.generate_with_transformers, model, tokenizer)
    generate_beams(inputs.tuning_texts[:1], 1)
    if model.device.type == "cpu":
        batch_sizes, tuning_texts = (1, 4), inputs.tuning_texts[:4]
    else:
        batch_sizes, tuning_texts = (4, 16, 32), inputs.tuning_texts
    batch_size = find_fastest_setting(batch_sizes, lambda size: partial(generate_beams, tuning_texts, size))
    workload = partial(decode_documents, inputs.window_texts, partial(generate_beams, batch_size=batch_size))
    return workload, f"batch {batch_size}"


def prepare_ctranslate2(inputs, dtype, beam_count):
    load_translator = partial(peers.load_ctranslate2_translator, inputs.model_directory, dtype, beam_count)
    settings = find_fastest_setting(
        peers.list_ctranslate2_settings(), lambda settings: partial(load_translator(settings), inputs.tuning_texts)
    )
    workload = partial(decode_documents, inputs.window_texts, load_translator(settings))
    return workload, "{} x {} threads, batch {}".format(*settings)


def read_document_splits(paths, count_per_file):
    """Return the first `count_per_file` documents of each file, and a few subsequent ones for tuning."""
    tuning_count = count_per_file // 6 + 1
    documents, tuning_documents = [], []
    for path in paths:
        file_documents = list(islice(read_documents(path, labelled=True), count_per_file + tuning_count))
        documents += file_documents[:count_per_file]
        tuning_documents += file_documents[count_per_file:]
    return documents, tuning_documents


def compute_window_texts(model, documents):
    pipeline = Pipeline(model, DecodeSettings())
    return [
        model.tokenizer.decode([window.token_ids.tolist() for window in pipeline.preprocess(document).windows])
        for document in documents
    ]


def select_systems(options, documents, tuning_documents, peer_inputs):
    """Return the systems whose names match `options.only`, by name."""
    systems = {
        f"Ours, {name}": DecodingSystem(partial(prepare_generator, options.model, documents, generator_options))
        for name, generator_options in GENERATOR_OPTIONS.items()
    }
    int8_variants = [("int8", beam_count) for beam_count in (DEFAULT_BEAM_COUNT, *options.narrow)]
    for dtype, beam_count in [("float32", DEFAULT_BEAM_COUNT), *int8_variants]:
        prepare_workload = partial(prepare_ctranslate2, peer_inputs, dtype, beam_count)
        systems[f"CTranslate2, {dtype}, {beam_count} beams"] = DecodingSystem(prepare_workload, beam_count)
    for dtype in ("float32", run_in_subprocess(choose_float_dtype)):
        prepare_workload = partial(prepare_transformers, peer_inputs, dtype)
        systems[f"transformers, {dtype}"] = DecodingSystem(prepare_workload, peers.BEAM_COUNT)
    systems["KeyBERT"] = DecodingSystem(partial(prepare_keybert, documents, tuning_documents))
    return {name: systems[name] for name in systems if any(re.search(pattern, name) for pattern in options.only)}


def compute_present_f1(model, documents, outputs, beam_count):
    """Return the present F1@M of `outputs`, which are beams if `beam_count` is positive, and otherwise phrases."""
    if beam_count:
        pipeline = Pipeline(model, DecodeSettings(beams=beam_count, selection="freqfs"))
        outputs = list(map(pipeline.revote, documents, outputs))
    return score_present_keyphrases(documents, outputs)["f1@m"]


def parse_options():
    parser = create_parser(__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--model", default="default")
    parser.add_argument("--documents", type=int, default=25, help="the number of timed documents per file")
    parser.add_argument("--rounds", type=int, default=3, help="transformers always runs one round")
    parser.add_argument("--narrow", type=int, nargs="*", default=[], help="more beam counts for CTranslate2 in int8")
    parser.add_argument("--only", nargs="+", default=[""], help="the systems whose names match one of these patterns")
    parser.add_argument("--output", type=Path)
    return parser.parse_args()


def main():
    options = parse_options()
    model = load_model_description(options.model)
    documents, tuning_documents = read_document_splits(options.files, options.documents)
    tuning_texts = [texts[0] for texts in compute_window_texts(model, tuning_documents)]
    packages = ["torch", "transformers"]
    with tempfile.TemporaryDirectory() as directory:
        merged_directory = Path(directory)
        run_in_subprocess(peers.export_merged_model, resolve_model_directory(options.model), merged_directory)
        peer_inputs = PeerInputs(merged_directory, compute_window_texts(model, documents), tuning_texts)
        systems = select_systems(options, documents, tuning_documents, peer_inputs)
        if any(name.startswith("CTranslate2") for name in systems):
            run_in_subprocess(peers.convert_to_ctranslate2, merged_directory)
            packages.append("ctranslate2")
        cases = [
            BenchmarkCase(name, system.prepare_workload, 1 if name.startswith("transformers") else options.rounds)
            for name, system in systems.items()
        ]
        results = run_interleaved_benchmarks(cases)
    rows = [
        {
            "System": result.name,
            "Settings": result.settings_description,
            "Seconds a document": result.timing.divide_by(len(documents)),
            "Times the first": result.timing.median / results[0].timing.median,
            "Present F1@M": compute_present_f1(model, documents, result.output, systems[result.name].beam_count),
            "Peak GiB": result.peak_gib,
        }
        for result in results
    ]
    print_report(rows, packages, options.output)


if __name__ == "__main__":
    main()
