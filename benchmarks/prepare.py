"""Measure the time and memory that training on a large data set needs before its first step.

    python benchmarks/prepare.py LABELLED.jsonl --sizes 75000 750000

Each synthetic document joins halves of two real abstracts. Training is started twice on each data set, so the second
start finds the token cache. Memory is the peak of the sum over its processes, which includes the loaded model.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from harness import create_parser

from corrkg_jax import read_documents

TRAINING_START_MESSAGE = " steps in "
TOKENIZATION_MESSAGE = "Tokenizing"
POLL_INTERVAL_SECONDS = 0.1


def write_recombined_documents(documents, count, output_path):
    rng = random.Random(0)
    with output_path.open("w") as file:
        for _ in range(count):
            first, second = rng.sample(documents, 2)
            halves = first.abstract[: len(first.abstract) // 2], second.abstract[len(second.abstract) // 2 :]
            record = {"title": first.title, "abstract": " ".join(halves), "keyphrases": first.keyphrases}
            file.write(json.dumps(record) + "\n")


def get_process_tree_bytes(root_process):
    processes = [root_process, *root_process.children(recursive=True)]
    statistics = [process.as_dict(["memory_info"]) for process in processes if process.is_running()]
    return sum(entry["memory_info"].rss for entry in statistics)


def measure_startup(data_path, directory):
    """Return the seconds and the peak GiB until training logs its step count, and whether it tokenized the data."""
    overrides = f"data.train={data_path}", f"data.cache_dir={directory}/cache", f"output_dir={directory}/run"
    command = [sys.executable, "-m", "corrkg_jax", "train", "--config", "default-model", *overrides]
    log_path = Path(directory) / "log"
    peak_bytes = 0
    start_time = time.perf_counter()
    with log_path.open("w") as log_file:
        process = psutil.Popen(command, stderr=log_file, stdout=subprocess.DEVNULL)
        while TRAINING_START_MESSAGE not in log_path.read_text():
            assert process.poll() is None, log_path.read_text()
            peak_bytes = max(peak_bytes, get_process_tree_bytes(process))
            time.sleep(POLL_INTERVAL_SECONDS)
        process.kill()
        process.wait()
    return time.perf_counter() - start_time, peak_bytes / 2**30, TOKENIZATION_MESSAGE in log_path.read_text()


def main():
    parser = create_parser(__doc__)
    parser.add_argument("file")
    parser.add_argument("--sizes", type=int, nargs="+", default=[75_000, 750_000])
    options = parser.parse_args()
    documents = list(read_documents(options.file, labelled=True))
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as directory:
            data_path = Path(directory) / "data.jsonl"
            write_recombined_documents(documents, size, data_path)
            for ordinal in ("first", "second"):
                seconds, peak_gib, has_tokenized = measure_startup(data_path, directory)
                measurements = f"{seconds:.0f} s, {peak_gib:.2f} GiB, {has_tokenized=}"
                print(f"{size:,} documents, {ordinal} start: {measurements}", flush=True)


if __name__ == "__main__":
    main()
