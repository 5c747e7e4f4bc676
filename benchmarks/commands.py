"""End-to-end time of commands and Python programs, from process start to the last result, on one text and on files.

    python benchmarks/commands.py [DOCUMENTS.jsonl ...] [--rounds 3] [--only fast]

Interpreter startup, loading, tokenization, ranking and writing are all timed. On the single text, each program first
runs once with an empty compilation cache, and transformers does the same job with the adapter already merged. The files
then use that cache, so their first round compiles only the additional shapes.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import peers
from harness import create_parser, print_report
from huggingface_hub import constants

from corrkg_jax import read_documents
from corrkg_jax.models.checkpoint.files import DEFAULT_MODEL, resolve_model_directory
from corrkg_jax.tools.benchmark.timing import TimingSummary, run_in_subprocess, time_call

PYTHON_PROGRAM_TEMPLATE = """
import sys
from corrkg_jax import KeyphraseGenerator, read_documents
print(KeyphraseGenerator.from_pretrained(fast={fast}).generate(read_documents(sys.argv[1])))
"""
SAMPLE_PATH = Path(__file__).parents[1] / "examples/valid.jsonl"


def run_python(arguments):
    """Run the interpreter with `arguments`, and return its peak memory in GiB."""
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Python failed with the arguments {arguments}.")
    return usage.ru_maxrss / 2**20


def list_programs(input_path, output_path, name_filters):
    """Return the interpreter arguments of each program whose name contains one of `name_filters`."""
    decode_command = ["-m", "corrkg_jax", "decode", input_path, "--output", output_path]
    programs = {
        "decode": decode_command,
        "decode --fast": [*decode_command, "--fast"],
        "generate()": ["-c", PYTHON_PROGRAM_TEMPLATE.format(fast=False), input_path],
        "generate(), fast": ["-c", PYTHON_PROGRAM_TEMPLATE.format(fast=True), input_path],
    }
    return {name: programs[name] for name in programs if any(substring in name for substring in name_filters)}


def measure_programs(programs, input_path, round_count):
    """Run `programs` in interleaved rounds, and yield one row of the report for each."""
    runs_by_name = {name: [] for name in programs}
    for _ in range(round_count):
        for name, arguments in programs.items():
            runs_by_name[name].append(time_call(partial(run_python, arguments)))
    document_count = sum(1 for _ in read_documents(input_path))
    for name, runs in runs_by_name.items():
        peak_memories, (first_duration, *later_durations) = zip(*runs, strict=True)
        yield {
            "Input": f"{input_path.name}, {document_count}",
            "Program": name,
            "First run, s": first_duration,
            "Later runs, s": TimingSummary.from_durations(later_durations) if later_durations else "",
            "Peak GiB": max(peak_memories),
        }


def main():
    parser = create_parser(__doc__)
    parser.add_argument("files", type=Path, nargs="*")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=[""], help="the programs whose names contain one of these")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        os.environ |= {"HF_HOME": constants.HF_HOME, "XDG_CACHE_HOME": directory}
        text_path = Path(directory) / "one.txt"
        output_path = Path(directory) / "predictions.jsonl"
        merged_directory = Path(directory) / "merged"
        text = next(read_documents(SAMPLE_PATH)).text
        text_path.write_text(text)
        run_in_subprocess(peers.export_merged_model, resolve_model_directory(DEFAULT_MODEL), merged_directory)

        programs = list_programs(text_path, output_path, options.only)
        programs["transformers"] = [peers.__file__, merged_directory, text]
        rows = list(measure_programs(programs, text_path, 1 + options.rounds))
        for input_path in options.files:
            rows += measure_programs(list_programs(input_path, output_path, options.only), input_path, options.rounds)
    print_report(rows, ("torch", "transformers"))


if __name__ == "__main__":
    main()
