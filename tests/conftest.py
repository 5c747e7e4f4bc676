"""Process-wide test settings and common fixtures."""

import gc
import os
import tempfile
from pathlib import Path
from unittest.mock import patch

# OpenBLAS reads this when NumPy is imported. Its threads busy-wait, which takes CPU time from the other workers.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import jax
import pytest
from hypothesis import settings
from samples import PROJECT_DIRECTORY

pytest_plugins = ["training_fixtures"]

CPU_DEVICE_COUNT = 4
MIN_CACHED_COMPILE_SECONDS = 0.05
MAX_MEMORY_MAPPINGS = 40_000
GC_ALLOCATION_THRESHOLD = 100_000
FAST_COMPILE_FLAG = "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters=true"

# Workers and subprocesses share these caches, and the user's own are not touched. CORRKG_TEST_CACHE names a directory
# in which compiled programs are kept between runs.
os.environ.setdefault("HF_HOME", str(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "huggingface"))
if "PYTEST_XDIST_WORKER" not in os.environ:
    _temporary_cache = tempfile.TemporaryDirectory()
    os.environ["XDG_CACHE_HOME"] = _temporary_cache.name
os.environ["JAX_COMPILATION_CACHE_DIR"] = os.environ.get("CORRKG_TEST_CACHE") or os.environ["XDG_CACHE_HOME"]
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = str(MIN_CACHED_COMPILE_SECONDS)
jax.config.update("jax_compilation_cache_dir", os.environ["JAX_COMPILATION_CACHE_DIR"])
jax.config.update("jax_persistent_cache_min_compile_time_secs", MIN_CACHED_COMPILE_SECONDS)
jax.config.update("jax_num_cpu_devices", int(os.environ.get("JAX_NUM_CPU_DEVICES", CPU_DEVICE_COUNT)))
jax.config.update("jax_numpy_rank_promotion", "raise")
gc.set_threshold(GC_ALLOCATION_THRESHOLD)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--optimised", action="store_true", help="compile every program as for users, which is slower")


def pytest_configure(config):
    """Select XLA's older CPU code generator, which is three times as fast without LLVM's optimizer. It is read once."""
    if not config.getoption("optimised") and FAST_COMPILE_FLAG not in (flags := os.environ.get("XLA_FLAGS", "")):
        os.environ["XLA_FLAGS"] = f"{flags} {FAST_COMPILE_FLAG}".strip()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Run the files with slow tests first, so that the short files at the end balance the workers."""
    slow_paths = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow_paths)


def pytest_runtest_setup(item):
    """Disable LLVM's optimizer, which nearly doubles compile time, except for tests on real weights or data."""
    uses_real_inputs = item.path.parent.name == "pretrained" or bool(
        {"shared_directory", "bart_base_directory"} & set(item.fixturenames)
    )
    is_disabled = not (uses_real_inputs or item.config.getoption("optimised"))
    jax.config.update("jax_disable_most_optimizations", is_disabled)
    os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = str(int(is_disabled))


@pytest.fixture(scope="session", autouse=True)
def default_allocator():
    """Keep commands that run in this process from reconfiguring glibc's allocator for all later tests."""
    with patch("corrkg_jax.runtime.memory.enable_heap_reuse"):
        yield


@pytest.fixture(autouse=True)
def limit_memory_mappings():
    """Release compiled programs before their memory mappings reach Linux's limit of 65,530 per process."""
    yield
    mappings_path = Path("/proc/self/maps")
    if mappings_path.exists() and mappings_path.read_bytes().count(b"\n") > MAX_MEMORY_MAPPINGS:
        jax.clear_caches()


@pytest.fixture(scope="session")
def session_directory(tmp_path_factory):
    """A temporary directory that all pytest-xdist workers share."""
    base_directory = tmp_path_factory.getbasetemp()
    return base_directory.parent if "PYTEST_XDIST_WORKER" in os.environ else base_directory


@pytest.fixture(scope="session")
def shared_directory():
    """The directory beside the checkout with benchmark data that may not be redistributed."""
    directory = PROJECT_DIRECTORY.parent / "shared"
    if not (directory / "data").is_dir():
        pytest.skip("the benchmark data is not available")
    return directory


@pytest.fixture(scope="session")
def bart_base_directory():
    from corrkg_jax.errors import InputError
    from corrkg_jax.models.checkpoint.files import resolve_model_directory

    try:
        return resolve_model_directory("facebook/bart-base")
    except InputError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def tiny_model_directory(tmp_path_factory):
    import tiny_models

    return tiny_models.write_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def tiny_model(tiny_model_directory):
    from corrkg_jax.models import ModelBundle

    return ModelBundle.load(tiny_model_directory)


@pytest.fixture
def run_cli(capsys):
    """Run a `corrkg` command in this process, and return its exit status, standard output and standard error."""
    from corrkg_jax.cli.main import main

    def run_command(*arguments):
        exit_status = main([str(argument) for argument in arguments])
        return exit_status, *capsys.readouterr()

    return run_command


@pytest.fixture
def single_device(monkeypatch):
    """Expose one local device, because each further device compiles the same programs again."""
    monkeypatch.setattr(jax, "local_devices", lambda: jax.devices()[:1])
