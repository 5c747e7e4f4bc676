"""The wheel's contents, the cost of imports, and `ot.ipot` beside POT, which also installs a package named `ot`."""

import importlib.metadata
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from samples import PROJECT_DIRECTORY

CHECK_IPOT = "from ot.ipot import ipot; from corrkg_jax import transport; assert ipot is transport.ipot"
CHECK_POT = "import ot; assert ot.emd2([1.0], [1.0], [[2.0]]) == 2"
PRINT_MODULES = "import sys; print(*sys.modules)"


def run_process(*command, working_directory=PROJECT_DIRECTORY):
    result = subprocess.run(command, cwd=working_directory, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def run_outside_checkout(executable, *arguments):
    return run_process(executable, *arguments, working_directory=executable.parent)


def install_wheel(python, wheel):
    run_outside_checkout(python, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index", "--no-compile", wheel)


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """This project's wheel, and POT's, which is rebuilt from its installed files so that no network is needed."""
    directory = tmp_path_factory.mktemp("wheels")
    pot_distribution = importlib.metadata.distribution("POT")
    pot_wheel = directory / f"pot-{pot_distribution.version}-py3-none-any.whl"
    with zipfile.ZipFile(pot_wheel, "w") as archive:
        for file in pot_distribution.files:
            if file.suffix not in (".pyc", ".cpp"):
                archive.write(file.locate(), file)
    builder = WheelBuilder(str(PROJECT_DIRECTORY))
    return {"corrkg-jax": next(builder.build(directory=str(directory), versions=["standard"])), "POT": pot_wheel}


@pytest.fixture
def python(tmp_path, monkeypatch):
    """The interpreter of a new environment that links to every installed package except POT, PyTorch and this one."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv.create(tmp_path / "env", symlinks=True)
    site_packages = next((tmp_path / "env").glob("lib/*/site-packages"))
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if entry.name != "ot" and not entry.name.lower().startswith(("pot", "torch")) and "corrkg" not in entry.name:
            (site_packages / entry.name).symlink_to(entry)
    return tmp_path / "env/bin/python"


@pytest.mark.slow
@pytest.mark.parametrize("install_order", [("corrkg-jax", "POT"), ("POT", "corrkg-jax")])
def test_pot_works_in_either_install_order_and_after_uninstall(python, wheels, install_order):
    for name in install_order:
        install_wheel(python, wheels[name])
    assert "usage: corrkg" in run_outside_checkout(python.with_name("corrkg"), "--help")
    run_outside_checkout(python, "-c", f"{CHECK_IPOT}; {CHECK_POT}")
    run_outside_checkout(python, "-m", "pip", "uninstall", "--quiet", "--yes", "corrkg-jax")
    run_outside_checkout(python, "-c", CHECK_POT)
    run_process(python, "-c", f"{CHECK_IPOT}; {CHECK_POT}")


@pytest.mark.jax
@pytest.mark.slow
def test_solver_imports_no_large_package_except_jax(python, wheels):
    script = f"{CHECK_IPOT}; {PRINT_MODULES}"
    checkout_modules = run_process(python, "-c", script).split()
    install_wheel(python, wheels["corrkg-jax"])
    installed_modules = run_outside_checkout(python, "-c", script).split()
    large_packages = {"flax", "optax", "orbax", "nltk", "pydantic", "scipy", "jax.experimental.pallas"}
    assert large_packages.isdisjoint(checkout_modules)
    assert large_packages.isdisjoint(installed_modules)


@pytest.mark.slow
def test_evaluate_freqfs_and_sparse_extractors_do_not_import_jax():
    data_path = "examples/valid.jsonl"
    commands = [
        ["evaluate", "--gold", data_path, "--predictions", data_path],
        ["extract", data_path],
        ["extract", data_path, "--method=textrank"],
    ]
    script = f"import corrkg_jax.freqfs; from corrkg_jax.cli.main import main; assert not any(map(main, {commands}))"
    assert "jax" not in run_process(sys.executable, "-c", f"{script}; {PRINT_MODULES}").split()


def test_cli_entry_point_imports_no_large_package():
    modules = run_process(sys.executable, "-c", f"import corrkg_jax.cli.main; {PRINT_MODULES}").split()
    assert {"numpy", "rich", "regex"}.isdisjoint(modules)


@pytest.mark.slow
def test_installed_wheel_extracts_decodes_and_finds_its_configs(python, wheels, tiny_model_directory):
    install_wheel(python, wheels["corrkg-jax"])
    executable, text_option = python.with_name("corrkg"), "--text=The quality of life."
    assert '"quality of life"' in run_outside_checkout(executable, "extract", text_option)
    decode_options = f"--model={tiny_model_directory}", "--beams=2", "--max-new-tokens=4", "--dtype=float32"
    assert '"quality of life"' in run_outside_checkout(executable, "decode", text_option, *decode_options)
    script = "from corrkg_jax.training.config_loading import load_config; print(load_config('quickstart').data.train)"
    assert "site-packages/corrkg_jax/examples/train.jsonl" in run_outside_checkout(python, "-c", script)


def test_wheel_contains_the_model_the_configs_and_the_page_template(wheels):
    with zipfile.ZipFile(wheels["corrkg-jax"]) as archive:
        size_by_name = {entry.filename.removeprefix("corrkg_jax/"): entry.file_size for entry in archive.infolist()}
    for name in ("default_model/README.md", "configs/paper.yaml", "examples/train.jsonl", "tools/explain/page.html"):
        assert name in size_by_name
    for name in ("adapter_model", "span_head", "keywords"):
        assert size_by_name[f"default_model/{name}.safetensors"] > 10**6
    assert sum(size for name, size in size_by_name.items() if name.startswith("default_model/")) <= 25 * 10**6
