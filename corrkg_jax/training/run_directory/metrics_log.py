"""The metrics of a run, in metrics.jsonl and as TensorBoard events."""

import json
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from corrkg_jax.errors import InputError

MetricsRecord = dict[str, Any]
"""One line of metrics.jsonl."""

VALIDATION_PREFIX = "valid_"

_MAX_REPLAYED_EVENTS = 5000


def _iterate_complete_lines(lines: Iterable[bytes]) -> Iterator[bytes]:
    """Skip a last line that a killed process left incomplete."""
    return (line for line in lines if line.endswith(b"\n"))


def read_metrics(path: Path) -> list[MetricsRecord]:
    """Return the records in `path`, or none if the file was deleted."""
    if not path.exists():
        return []
    try:
        with path.open("rb") as file:
            return [json.loads(line) for line in _iterate_complete_lines(file)]
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}.") from error


class MetricsLog:
    """Appends records to both logs. Opening it deletes those after `last_step`, whose steps will be repeated."""

    def __init__(self, path: Path, tensorboard_directory: Path, last_step: int) -> None:
        from tensorboardX.event_file_writer import EventsWriter

        self._path = path
        # The events are rebuilt from the records, so that the two logs agree wherever the last process was killed.
        shutil.rmtree(tensorboard_directory, ignore_errors=True)
        tensorboard_directory.mkdir()
        # SummaryWriter's thread would die on a full disk, and training would block on its queue.
        self._event_writer = EventsWriter(str(tensorboard_directory / "events"))
        self._last_record: MetricsRecord = {}
        self._last_record_offset = 0
        replay_interval = 1 + last_step // _MAX_REPLAYED_EVENTS
        with path.open("a+b") as file:
            file.seek(0)
            offset = 0
            for line in _iterate_complete_lines(file):
                record = json.loads(line)
                if record["step"] > last_step:
                    break
                self._last_record, self._last_record_offset = record, offset
                offset += len(line)
                if record["step"] % replay_interval == 0 or "valid_loss" in record:
                    self._write_event(record)
            file.truncate(offset)

    def pop_unvalidated_record(self, step: int) -> MetricsRecord | None:
        """Remove and return the last stored record, if it is that of `step` and has no validation metrics."""
        if self._last_record.get("step") != step or "valid_loss" in self._last_record:
            return None
        os.truncate(self._path, self._last_record_offset)
        return self._last_record

    def write(self, record: MetricsRecord) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")
        self._write_event(record)

    def close(self) -> None:
        self._event_writer.close()

    def _write_event(self, record: MetricsRecord) -> None:
        from tensorboardX.proto.event_pb2 import Event

        event: Any = Event(step=record["step"], wall_time=time.time())
        for name, value in record.items():
            if name != "step" and value is not None:
                group = "valid" if name.startswith(VALIDATION_PREFIX) else "train"
                event.summary.value.add(tag=f"{group}/{name.removeprefix(VALIDATION_PREFIX)}", simple_value=value)
        self._event_writer.write_event(event)
        self._event_writer.flush()
