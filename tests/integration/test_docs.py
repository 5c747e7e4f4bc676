"""The manual's links resolve, and its `python` and `sh` examples run, with the tiny model as the bundled one."""

import re
import shlex
import shutil

import pytest
from samples import PROJECT_DIRECTORY

import corrkg_jax

PAGES = [PROJECT_DIRECTORY / "README.md", *sorted(PROJECT_DIRECTORY.glob("docs/*.md"))]
ARGUMENTS_BY_PROGRAM = {"corrkg": [], "python decode.py": ["decode"], "python train.py": ["train"]}
SHORT_RUN_OVERRIDES = ["data.max_source_tokens=32", "data.max_target_tokens=16", "train.max_steps=1", "data.valid="]


def find_code_blocks(page):
    return re.findall(r"(?s)```(python|sh)\n(.*?)```", page.read_text("utf-8"))


def list_anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def run_shell_line(line, run_cli, working_directory):
    """Run `line` if it is one of this project's commands, and check that it produces its output."""
    program = next((program for program in ARGUMENTS_BY_PROGRAM if line.startswith(program)), None)
    if program is None:
        assert re.match(r"$|#|make |pip |source ", line), line
        return
    arguments = ARGUMENTS_BY_PROGRAM[program] + shlex.split(line.removeprefix(program), comments=True)
    is_training = arguments[0] == "train"
    exit_status, output, messages = run_cli(*arguments, *(SHORT_RUN_OVERRIDES if is_training else ()))
    assert exit_status == 0, f"{line}\n{messages}"
    if is_training:
        assert any(working_directory.glob("**/model/corrkg.json")), line
    elif "--output" in arguments:
        assert (working_directory / arguments[arguments.index("--output") + 1]).stat().st_size, line
    elif "--save" not in arguments:
        assert output.strip(), line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked_page = page.parent / path if path else page
        assert linked_page.exists()
        if anchor:
            assert anchor in list_anchors(linked_page)


def test_api_reference_lists_every_top_level_name():
    reference = (PROJECT_DIRECTORY / "docs/api.md").read_text("utf-8")
    assert [name for name in corrkg_jax.__all__ if f"`{name}" not in reference] == []


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if find_code_blocks(page)], ids=lambda page: page.name)
def test_examples_run(page, run_cli, training_run_directory, single_device, tmp_path, monkeypatch):
    shutil.copytree(PROJECT_DIRECTORY / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    model_directory = training_run_directory / "completed/model"
    monkeypatch.setattr("corrkg_jax.models.checkpoint.files._BUNDLED_MODEL_DIRECTORY", model_directory)
    monkeypatch.setattr("corrkg_jax.ranking.settings.DEFAULT_BEAM_COUNT", 6)
    namespace = {}
    for language, code in find_code_blocks(page):
        if language == "python":
            exec(code, namespace)
        else:
            for line in code.replace("\\\n", " ").splitlines():
                run_shell_line(line, run_cli, tmp_path)
