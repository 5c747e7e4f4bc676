"""Runs functions of a shared, read-only object in worker processes. Nothing here imports JAX.

The workers are loky's. Each is a new interpreter, which neither inherits JAX's threads nor imports the caller's script.
"""

import atexit
import multiprocessing
import os
import pickle
import shutil
import signal
import tempfile
import time
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import suppress
from functools import cache
from multiprocessing.util import Finalize
from pathlib import Path
from threading import Lock, Thread
from typing import Any, Generic, TypeVar

from corrkg_jax.errors import InputError

State = TypeVar("State")
Task = TypeVar("Task")
Result = TypeVar("Result")

_IDLE_TIMEOUT_SECONDS = 300
_EXIT_PRIORITY = 20
"""Higher than that of the queues that the executor needs for its shutdown."""
_PARENT_POLL_SECONDS = 1
_PENDING_TASKS_PER_WORKER = 2
_WORKER_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"),
    "PYTHONSAFEPATH": "1",  # A file in the working directory must not shadow a module.
    "TOKENIZERS_PARALLELISM": "false",
}


_open_streams: weakref.WeakSet[Generator[Any]] = weakref.WeakSet()


def close_at_exit(stream: Generator[Result]) -> Generator[Result]:
    """Return `stream`. Unconsumed, it would be finalized only after Python has cleared the modules that it uses."""
    _open_streams.add(stream)
    return stream


@atexit.register
def _close_streams() -> None:
    for stream in list(_open_streams):
        with suppress(ValueError):  # Another thread is running the generator.
            stream.close()


def count_available_cores() -> int:
    """Return the cores that this process may use, or 1 if it is itself a worker, whose siblings use the others."""
    from joblib import cpu_count

    return 1 if multiprocessing.parent_process() or multiprocessing.current_process().daemon else cpu_count()


class WorkerPool(Generic[State]):
    """Processes that each hold a copy of `state`. They end when they have been idle, or when this object is freed."""

    def __init__(self, state: State, choose_worker_count: Callable[[], int]) -> None:
        self._state = state
        self._get_worker_count = cache(choose_worker_count)
        self._workers: tuple[Executor, Path] | None = None
        self._lock = Lock()
        # At exit, a `multiprocessing` process waits for its children, and runs only these handlers before that.
        Finalize(self, _stop_pool, [weakref.ref(self)], exitpriority=_EXIT_PRIORITY)

    @property
    def is_started(self) -> bool:
        return self._workers is not None

    def start_workers(self) -> bool:
        """Return whether there are workers, after starting them if necessary. A failure to start is a warning."""
        with self._lock:
            if not self._workers and (worker_count := self._get_worker_count()):
                try:
                    self._workers = _create_executor(self._state, worker_count)
                except (OSError, NotImplementedError) as error:  # For example, the system has no semaphores.
                    self._get_worker_count = cache(lambda: 0)
                    warnings.warn(f"Worker processes can't start, so none is used: {error}", stacklevel=2)
            return self.is_started

    def stop_workers(self) -> None:
        """End the workers without waiting for their tasks."""
        with self._lock:
            if self._workers:
                (executor, _), self._workers = self._workers, None
                executor.shutdown(kill_workers=True)  # type: ignore[call-arg]

    def map_tasks(
        self, function: Callable[[State, Task], Result], tasks: Iterable[Task], is_parallel: Callable[[], bool]
    ) -> Iterator[Result]:
        """Yield `function(state, task)` for each of `tasks`, in order, reading a bounded number of tasks ahead.

        A task runs in this process unless `is_parallel` returns True and the workers are started. An `InputError` from
        `tasks` is raised after the results of the earlier tasks.
        """
        futures: deque[Future[Result]] = deque()
        input_errors: list[InputError] = []

        def read_tasks() -> Iterator[Task]:
            try:
                yield from tasks
            except InputError as error:
                input_errors.append(error)

        def pop_results(max_pending_count: int) -> Iterator[Result]:
            while futures and (len(futures) > max_pending_count or futures[0].done()):
                yield futures.popleft().result()

        try:
            for task in read_tasks():
                if is_parallel() and (workers := self._workers):
                    executor, state_path = workers
                    futures.append(executor.submit(_run_task, state_path, function, task))
                    yield from pop_results(_PENDING_TASKS_PER_WORKER * self._get_worker_count())
                else:
                    yield from pop_results(0)
                    yield function(self._state, task)
            yield from pop_results(0)
        except (KeyboardInterrupt, BrokenExecutor):
            self.stop_workers()
            raise
        if input_errors:
            raise input_errors[0]


def _stop_pool(reference: "weakref.ref[WorkerPool[Any]]") -> None:
    if pool := reference():
        pool.stop_workers()


def _create_executor(state: object, worker_count: int) -> tuple[Executor, Path]:
    """Return an executor, and a file with `state` that is deleted with it."""
    from joblib.externals.loky import ProcessPoolExecutor

    if multiprocessing.current_process().daemon:
        raise OSError("A daemonic process can't have children.")
    executor = ProcessPoolExecutor(
        worker_count,
        timeout=_IDLE_TIMEOUT_SECONDS,
        initializer=_initialize_worker,
        initargs=(os.getpid(),),
        env=_WORKER_ENVIRONMENT,
    )
    # The workers read a file concurrently, whereas `initargs` are piped to one after the other.
    state_path = Path(tempfile.mkdtemp(prefix="corrkg-")) / "state.pickle"
    Finalize(executor, shutil.rmtree, [state_path.parent], {"ignore_errors": True}, exitpriority=0)
    state_path.write_bytes(pickle.dumps(state))
    return executor, state_path


def _initialize_worker(parent_id: int) -> None:
    """Leave an interrupt from the terminal to the parent process, and exit if that process is killed."""

    def exit_with_parent() -> None:
        while os.getppid() == parent_id:
            time.sleep(_PARENT_POLL_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=exit_with_parent, daemon=True).start()


@cache
def _load_state(path: Path) -> Any:
    return pickle.loads(path.read_bytes())


def _run_task(state_path: Path, function: Callable[[Any, Task], Result], task: Task) -> Result:
    return function(_load_state(state_path), task)
