"""Stores the files that a release writes, by running the code in its checkout.

python tests/released/write_release.py CHECKOUT VERSION
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

RELEASED_DIRECTORY = Path(__file__).parent.resolve()
sys.path.insert(0, str(RELEASED_DIRECTORY.parent))

from released import inputs  # noqa: E402
from samples import parse_json_lines  # noqa: E402

RUN_CLI = "import sys; from corrkg_jax.cli.main import main; sys.exit(main())"
INTERRUPT_AFTER_STEP_5 = """
import json, os, signal
def dump_and_interrupt(record, dumps=json.dumps, **options):
    if isinstance(record, dict) and record.get("step") == 5:
        os.kill(os.getpid(), signal.SIGTERM)
    return dumps(record, **options)
json.dumps = dump_and_interrupt
"""
INTERRUPT_AFTER_2_DOCUMENTS = """
from corrkg_jax import KeyphraseExtractor
def predict_and_interrupt(extractor, texts, predict=KeyphraseExtractor.predict):
    yield from list(predict(extractor, texts))[:2]
    raise KeyboardInterrupt
KeyphraseExtractor.predict = predict_and_interrupt
"""
SAVE_EXTRACTORS = f"""
from corrkg_jax import KeyphraseExtractor
extractor = KeyphraseExtractor(plain=True, vocabulary={{"oak": "Quercus"}})
extractor.fit({inputs.CORPUS!r}).save("tfidf")
KeyphraseExtractor("closed-kl", plain=True).fit({inputs.generate_long_corpus()!r}).save("closed-kl")
"""


def run_script(script, *arguments, expected_status=0):
    result = subprocess.run([sys.executable, "-", *arguments], input=script, stdout=subprocess.PIPE, text=True)
    assert result.returncode == expected_status
    return parse_json_lines(result.stdout)


def record_run(name):
    """Leave an interrupted run in `name`, and return the losses of the same run when it completes."""
    run_script(INTERRUPT_AFTER_STEP_5 + RUN_CLI, "train", f"--config={name}.yaml", expected_status=143)
    run_script(RUN_CLI, "train", f"--config={name}.yaml", f"output_dir=completed_{name}")
    return [record["loss"] for record in parse_json_lines(Path(f"completed_{name}/metrics.jsonl").read_text())]


def record_outputs():
    """Write the release's files to the working directory, and return the expected results."""
    losses = {name: record_run(name) for name in ("run", "head_run")}
    run_script(RUN_CLI, "calibrate", "--gold=notes.jsonl", "--model=completed_head_run/model", "--output=calibrated")
    losses["joint_run"] = record_run("joint_run")
    run_script(RUN_CLI, *inputs.COMMANDS["span-head"], "--hypotheses", "--output=hypotheses.jsonl")
    run_script(SAVE_EXTRACTORS)
    extract_arguments = "extract", "gold.jsonl", "--output=found.jsonl"
    run_script(INTERRUPT_AFTER_2_DOCUMENTS + RUN_CLI, *extract_arguments, expected_status=130)
    commands = {name: arguments for name, arguments in inputs.COMMANDS.items() if name != "calibrated"}
    return {name: run_script(RUN_CLI, *arguments)[:5] for name, arguments in commands.items()} | {"losses": losses}


def main(checkout, version):
    output_directory = RELEASED_DIRECTORY / version
    output_directory.mkdir()
    os.environ["PYTHONPATH"] = str(Path(checkout).resolve())
    os.environ["JAX_NUM_CPU_DEVICES"] = "4"  # As in the tests. Dropout masks depend on the batch's number of rows.
    with tempfile.TemporaryDirectory() as working_directory, contextlib.chdir(working_directory):
        inputs.write_inputs(Path())
        (output_directory / "expected.json").write_text(json.dumps(record_outputs()) + "\n")
        ignored_files = shutil.ignore_patterns("*.png", "*.lock", "tensorboard")
        for name in ("calibrated", "tfidf", "closed-kl", *inputs.RUN_CONFIGS):
            shutil.copytree(name, output_directory / name, ignore=ignored_files)
        for name in ("found.jsonl.partial", "hypotheses.jsonl"):
            shutil.copy(name, output_directory)
    for marker in output_directory.rglob("commit_success.txt"):  # Orbax writes the temporary path into these.
        marker.write_text("")


if __name__ == "__main__":
    main(*sys.argv[1:])
