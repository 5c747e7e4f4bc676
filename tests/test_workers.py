"""`WorkerPool`. Task functions are lambdas, because those are pickled by value and workers can't import the tests."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import BrokenExecutor
from itertools import count, islice
from pathlib import Path

import pytest

from corrkg_jax import InputError
from corrkg_jax.workers import WorkerPool

UNGUARDED_SCRIPT = """
import os, signal, time
from corrkg_jax.workers import WorkerPool

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits SIG_IGN.
print("started", flush=True)
pool = WorkerPool(None, lambda: 1)
pool.start_workers()
try:
    print(*pool.map_tasks(lambda state, task: os.getpid(), [0], lambda: True), flush=True)
    list(pool.map_tasks(lambda state, task: print("busy", flush=True) or time.sleep(600), [0], lambda: True))
except KeyboardInterrupt:
    print("interrupted")
"""
SUBPROCESS_SCRIPT = """
import multiprocessing, sys
from corrkg_jax.workers import WorkerPool, count_available_cores

def use_pool():
    global pool
    pool = WorkerPool(2, lambda: 1)
    print(count_available_cores(), pool.start_workers(), *pool.map_tasks(pow, [3], lambda: True), flush=True)

for is_daemon in (False, True):
    process = multiprocessing.get_context("fork").Process(target=use_pool, daemon=is_daemon)
    process.start()
    process.join()
"""
requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="It uses /proc, signals or fork.")


@pytest.fixture(scope="module")
def shared_pool():
    pool = WorkerPool(10, lambda: 2)
    yield pool
    pool.stop_workers()


@pytest.fixture
def map_tasks(shared_pool):
    assert shared_pool.start_workers()
    return lambda function, tasks, is_parallel=lambda: True: shared_pool.map_tasks(function, tasks, is_parallel)


def is_running(process_id):
    try:
        return ") Z " not in Path(f"/proc/{process_id}/stat").read_text()
    except OSError:
        return False


def test_map_tasks_keeps_order_when_tasks_alternate_between_processes(map_tasks):
    is_parallel = [False, True, True, True, False, True]
    results = map_tasks(
        lambda state, task: (time.sleep(0.2 * (task == 1)), state + task, os.getpid()),
        range(len(is_parallel)),
        iter(is_parallel).__next__,
    )
    _, values, process_ids = zip(*results, strict=True)
    assert values == (10, 11, 12, 13, 14, 15)
    assert [process_id != os.getpid() for process_id in process_ids] == is_parallel


def test_map_tasks_bounds_read_ahead_on_infinite_stream(map_tasks):
    read_counter = count()
    assert list(islice(map_tasks(lambda state, task: task, read_counter), 3)) == [0, 1, 2]
    assert next(read_counter) <= 3 + 2 * 2


def test_map_tasks_yields_earlier_results_before_raising_input_error(map_tasks):
    def yield_tasks_then_raise():
        yield from (1, 2)
        raise InputError("damaged")

    results = map_tasks(lambda state, task: time.sleep(0.05) or task, yield_tasks_then_raise())
    assert list(islice(results, 2)) == [1, 2]
    with pytest.raises(InputError, match="damaged"):
        next(results)


def test_map_tasks_raises_the_exception_of_a_task_at_its_position(map_tasks):
    results = map_tasks(lambda state, task: state // task, [5, 0, 2])
    assert next(results) == 2
    with pytest.raises(ZeroDivisionError):
        next(results)


@pytest.mark.slow
def test_pool_restarts_after_a_worker_exits(shared_pool, map_tasks):
    with pytest.raises(BrokenExecutor):
        list(map_tasks(lambda state, task: os._exit(1), [0]))
    assert not shared_pool.is_started
    assert shared_pool.start_workers()
    assert list(map_tasks(pow, [2])) == [100]


@requires_linux
@pytest.mark.slow
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGKILL"])
def test_unguarded_script_runs_once_and_its_worker_ends_with_it(tmp_path, signal_name):
    script_path = tmp_path / "script.py"
    script_path.write_text(UNGUARDED_SCRIPT)
    with subprocess.Popen(
        [sys.executable, script_path],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        start_new_session=True,
    ) as process:
        first_line, worker_id, last_line = (process.stdout.readline().strip() for _ in range(3))
        # A terminal interrupts the entire process group.
        (os.killpg if signal_name == "SIGINT" else os.kill)(process.pid, getattr(signal, signal_name))
        stdout, stderr = process.communicate(timeout=60)  # It returns when the worker has closed the pipes too.

    assert (first_line, last_line) == ("started", "busy")
    assert not is_running(int(worker_id))
    if signal_name == "SIGINT":
        assert (stdout, stderr) == ("interrupted\n", "")
        assert list(tmp_path.iterdir()) == [script_path]


@requires_linux
@pytest.mark.slow
def test_subprocess_with_a_pool_exits_and_a_daemon_uses_no_workers():
    result = subprocess.run([sys.executable, "-c", SUBPROCESS_SCRIPT], capture_output=True, text=True, timeout=120)
    assert result.stdout.splitlines() == ["1 True 8", "1 False 8"]
    assert "Worker processes can't start" in result.stderr
    assert "Traceback" not in result.stderr
