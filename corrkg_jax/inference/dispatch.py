"""Distributes a stream of sources over the local devices, for both runners.

Each device has a worker thread, so the devices keep running while the caller preprocesses later sources and consumes
earlier results. Sources are read in chunks, which bounds the read-ahead, and are sorted by length within a chunk.
"""

import atexit
import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import partial
from itertools import cycle
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Generic, NamedTuple, TypeVar

import jax

from corrkg_jax.errors import InputError
from corrkg_jax.inference.batching import BatchPolicy, IndexedSource, Source, SourceBatch
from corrkg_jax.models.layers import Weights
from corrkg_jax.workers import close_at_exit

CHUNK_SIZE_PER_SLOT = 16

Batch = TypeVar("Batch")
Result = TypeVar("Result")


class ReplicatedWeights:
    """Weights on the first local device, which are copied to each other device when it first needs them."""

    def __init__(self, weights: Weights) -> None:
        self.devices: Sequence[jax.Device] = jax.local_devices()
        self._replicas = {self.devices[0]: jax.device_put(weights, self.devices[0])}
        self._lock = Lock()

    def get_replica(self, device: jax.Device) -> Weights:
        with self._lock:
            if device not in self._replicas:
                self._replicas[device] = jax.device_put(self._replicas[self.devices[0]], device)
            return self._replicas[device]


class DeviceTask(NamedTuple, Generic[Batch, Result]):
    """What a runner does with the batches."""

    prepare_batch: Callable[[SourceBatch], Batch]
    """Host-side preparation, on the caller's thread."""
    process_batches: Callable[[jax.Device, int, Iterator[Batch]], Iterator[tuple[int, Result]]]
    """`(device, slot_count, batches)` -> each source's index and result, on the device's thread."""
    empty_result: Result
    """The result of a source without tokens."""


def run_on_devices(
    task: DeviceTask[Batch, Result],
    sources: Iterable[Source],
    devices: Sequence[jax.Device],
    policy: BatchPolicy,
    on_submit: Callable[[], object] | None = None,
) -> Iterator[tuple[int, Result]]:
    """Yield each source's index and result, in completion order.

    `on_submit` is called after each chunk is submitted, so that its work overlaps with the devices'.
    """

    def stream_results() -> Generator[tuple[int, Result]]:
        chunk_size = CHUNK_SIZE_PER_SLOT * policy.max_slot_count * len(devices)
        pool: _WorkerPool[Batch, Result] = _WorkerPool()
        slot_count = 0
        try:
            for chunk in _read_chunks(sources, chunk_size):
                yield from ((index, task.empty_result) for index, source in chunk if not len(source.token_ids))
                nonempty_sources = [(index, source) for index, source in chunk if len(source.token_ids)]
                if nonempty_sources and not slot_count:
                    slot_count = policy.choose_slot_count(len(nonempty_sources))
                    device_count = math.ceil(len(nonempty_sources) / policy.max_slot_count)
                    pool.start([partial(task.process_batches, device, slot_count) for device in devices[:device_count]])
                batches = policy.build_batches(nonempty_sources, slot_count)
                pool.submit(map(task.prepare_batch, batches), len(nonempty_sources))
                if on_submit:
                    on_submit()
                is_last_chunk = len(chunk) < chunk_size
                if is_last_chunk:
                    pool.close_queues()
                yield from pool.collect_results(max_pending_count=0 if is_last_chunk else chunk_size // 2)
        finally:
            pool.stop()

    return close_at_exit(stream_results())


def _read_chunks(sources: Iterable[Source], chunk_size: int) -> Iterator[list[IndexedSource]]:
    """Yield full chunks and then a shorter one. On an `InputError`, the sources before it are yielded first."""
    chunk: list[IndexedSource] = []
    try:
        for indexed_source in enumerate(sources):
            chunk.append(indexed_source)
            if len(chunk) == chunk_size:
                yield chunk
                chunk = []
    except InputError:
        yield chunk
        raise
    yield chunk


class _WorkerPool(Generic[Batch, Result]):
    """Threads with one input queue each, and a shared queue of results."""

    def __init__(self) -> None:
        self._batch_queues: list[SimpleQueue[Batch | None]] = []
        self._result_queue: SimpleQueue[tuple[int, Result] | BaseException] = SimpleQueue()
        self._threads: list[Thread] = []
        self._pending_count = 0
        self._is_stopped = False

    def start(self, workers: Iterable[Callable[[Iterator[Batch]], Iterator[tuple[int, Result]]]]) -> None:
        """Start a thread for each of `workers`, which maps its batches to results."""
        atexit.register(self.stop)  # The process may exit before all results are consumed.
        for worker in workers:
            batch_queue: SimpleQueue[Batch | None] = SimpleQueue()
            thread = Thread(target=self._run_worker, args=(worker, iter(batch_queue.get, None)), daemon=True)
            self._batch_queues.append(batch_queue)
            self._threads.append(thread)
            thread.start()

    def _run_worker(
        self, worker: Callable[[Iterator[Batch]], Iterator[tuple[int, Result]]], batches: Iterator[Batch]
    ) -> None:
        try:
            for result in worker(batches):
                if self._is_stopped:
                    return
                self._result_queue.put(result)
        except BaseException as error:
            self._result_queue.put(error)

    def submit(self, batches: Iterable[Batch], source_count: int) -> None:
        """Queue `batches`, which hold `source_count` sources, in round-robin order."""
        self._pending_count += source_count
        for batch, batch_queue in zip(batches, cycle(self._batch_queues)):
            batch_queue.put(batch)

    def collect_results(self, max_pending_count: int) -> Iterator[tuple[int, Result]]:
        """Yield results until at most `max_pending_count` sources are pending. A worker's exception is raised here."""
        while self._pending_count > max_pending_count:
            result = self._result_queue.get()
            if isinstance(result, BaseException):
                raise result
            self._pending_count -= 1
            yield result

    def close_queues(self) -> None:
        """Signal that no more batches will be submitted."""
        for batch_queue in self._batch_queues:
            batch_queue.put(None)

    def stop(self) -> None:
        """Discard the pending sources, and join the threads."""
        atexit.unregister(self.stop)
        self._is_stopped = True
        self.close_queues()
        for thread in self._threads:
            thread.join()
