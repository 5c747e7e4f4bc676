"""Compare full fine-tuning of BART with PyTorch, on the same real documents.

    python benchmarks/train.py LABELLED.jsonl [--steps 8] [--only Ours eager] [section.key=value ...]

A round is an epoch of `steps` batches, from tokens to updated weights, with the paper's config: dropout, clipping,
AdamW and float32 weights. A warm-up epoch, which compiles, is excluded. PyTorch computes no transport loss, and uses
its fused attention, fused AdamW, and autocast where we use bfloat16. Both configure glibc to reuse freed memory.

The systems run sequentially. The overhead of the transport loss is smaller than a machine's drift in that time, so
`--only addition` measures it in one process, which alternates steps with the loss and without it.
"""

import json
import random
import tempfile
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import peers
from harness import BenchmarkCase, create_parser, print_report, run_interleaved_benchmarks

from corrkg_jax import read_documents
from corrkg_jax.models.checkpoint.files import resolve_model_directory
from corrkg_jax.runtime.compilation import enable_compilation_cache
from corrkg_jax.runtime.memory import enable_heap_reuse
from corrkg_jax.runtime.precision import choose_float_dtype
from corrkg_jax.text.model_format import TextFormat
from corrkg_jax.tools.benchmark.timing import TimingSummary, run_in_subprocess, time_call
from corrkg_jax.training.config_loading import load_config, parse_overrides

IGNORED_LABEL = -100


def create_trainer(overrides, transport_weight):
    from corrkg_jax.training.run_directory.directory import RunDirectory
    from corrkg_jax.training.trainer import Trainer

    enable_compilation_cache()
    enable_heap_reuse()
    output_directory = tempfile.mkdtemp(dir=overrides["output_dir"])
    config = load_config("paper", overrides | {"ot.weight": transport_weight, "output_dir": output_directory})
    return Trainer(config, RunDirectory(config).__enter__())


def prepare_jax_epoch(overrides, step_count, transport_weight):
    trainer = create_trainer(overrides, transport_weight)

    def run_epoch():
        # All steps are dispatched before the first loss is read, so that the device never waits for the host.
        step_metrics = [trainer.run_step() for _ in range(step_count)]
        return [metrics["likelihood"].item() for metrics in step_metrics]

    run_epoch()
    return run_epoch, ""


def measure_transport_overhead(overrides, step_count, transport_weight, round_count):
    """Return the percentage that the transport loss adds to the duration of a round."""
    trainers = [create_trainer(overrides, weight) for weight in (transport_weight, 0)]

    def time_step(trainer):
        return time_call(lambda: trainer.run_step()["likelihood"].item())[1]

    def measure_round():
        step_durations = [list(map(time_step, trainers)) for _ in range(step_count)]
        seconds_with_loss, seconds_without_loss = np.sum(step_durations, axis=0)
        return 100 * (seconds_with_loss / seconds_without_loss - 1)

    measure_round()
    return TimingSummary.from_durations([measure_round() for _ in range(round_count)])


def tokenize_for_pytorch(tokenizer, data_settings):
    """Return a (source, target) pair of encodings for each training document."""
    text_format = TextFormat()
    examples = []
    for document in read_documents(data_settings.train, labelled=True):
        source_text = text_format.format_source(document.title, document.abstract)
        target_text = text_format.format_target(text_format.order_target_phrases(document))
        source = tokenizer(source_text, truncation=True, max_length=data_settings.max_source_tokens)
        target = tokenizer(target_text, truncation=True, max_length=data_settings.max_target_tokens)
        examples.append((source, target))
    return examples


def prepare_pytorch_epoch(config, dtype, should_sort=False, should_compile=False):
    import torch

    enable_heap_reuse(is_bounded=False)
    model, tokenizer = peers.load_transformers_model(resolve_model_directory(config.model.name))
    model.train()
    optimizer = torch.optim.AdamW(model.parameters(), config.train.learning_rate, fused=True)
    run_forward_pass = torch.compile(model, dynamic=True) if should_compile else model
    examples = tokenize_for_pytorch(tokenizer, config.data)
    random.Random(0).shuffle(examples)
    if should_sort:
        examples.sort(key=lambda example: len(example[0].input_ids))
    batch_size = config.train.batch_size

    def run_step(batch):
        source, target = (
            tokenizer.pad(encodings, return_tensors="pt").to(model.device) for encodings in zip(*batch, strict=True)
        )
        labels = target.input_ids.masked_fill(target.attention_mask == 0, IGNORED_LABEL)
        with torch.autocast(model.device.type, torch.bfloat16, enabled=dtype == "bfloat16"):
            loss = run_forward_pass(**source, labels=labels).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), config.train.max_gradient_norm)
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach()

    def run_epoch():
        losses = [run_step(examples[start : start + batch_size]) for start in range(0, len(examples), batch_size)]
        return [loss.item() for loss in losses]

    run_epoch()
    return run_epoch, ""


def select_cases(options, overrides, config, dtype):
    """Return the cases whose names contain one of `options.only`."""
    prepare_jax = partial(prepare_jax_epoch, overrides, options.steps)
    prepare_pytorch = partial(prepare_pytorch_epoch, config, dtype)
    systems = {
        "Ours, with the transport loss": partial(prepare_jax, config.ot.weight),
        "Ours, without the transport loss": partial(prepare_jax, 0),
        f"PyTorch, {dtype}, eager, shuffled": prepare_pytorch,
        f"PyTorch, {dtype}, eager, sorted by length": partial(prepare_pytorch, should_sort=True),
        f"PyTorch, {dtype}, compiled, sorted by length": partial(
            prepare_pytorch, should_sort=True, should_compile=True
        ),
    }
    return [
        BenchmarkCase(name, prepare_workload, options.rounds)
        for name, prepare_workload in systems.items()
        if any(substring in name for substring in options.only)
    ]


def parse_options():
    parser = create_parser(__doc__)
    parser.add_argument("file")
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=5, help="the heap may still grow in the first few rounds")
    parser.add_argument("--only", nargs="+", default=[""], help="the systems whose names contain one of these")
    parser.add_argument("--output", type=Path)
    return parser.parse_intermixed_args()


def main():
    options = parse_options()
    with tempfile.TemporaryDirectory() as directory:
        data_path = Path(directory) / "documents.jsonl"
        data_path.touch()
        overrides = {"data.train": str(data_path), "data.valid": None, "data.cache_dir": directory}
        overrides |= {"output_dir": directory} | parse_overrides(options.overrides)
        config = load_config("paper", overrides)
        documents = list(islice(read_documents(options.file, labelled=True), options.steps * config.train.batch_size))
        data_path.write_text("".join(json.dumps(vars(document)) + "\n" for document in documents))
        dtype = config.model.dtype or run_in_subprocess(choose_float_dtype)

        if options.only == ["addition"]:
            arguments = overrides, options.steps, config.ot.weight, options.rounds
            overhead = run_in_subprocess(measure_transport_overhead, *arguments)
            print_report([{"Precision": dtype, "The transport loss adds, %": overhead}], (), options.output)
            return
        # The cases run sequentially, because they would not fit in memory together.
        results = [run_interleaved_benchmarks([case])[0] for case in select_cases(options, overrides, config, dtype)]
    rows = [
        {
            "System": result.name,
            "Seconds a document": result.timing.divide_by(len(documents)),
            "Times the first": result.timing.median / results[0].timing.median,
            "Peak GiB": result.peak_gib,
        }
        for result in results
    ]
    print_report(rows, ("torch", "transformers"), options.output)


if __name__ == "__main__":
    main()
