"""The resume log, `<output>.partial`: the records that a run has completed, so that an interrupted run can continue.

Each line is an output record with an extra first key, "from", whose value is the record's fingerprint:
`<format version>-<hash of the run's identity>-<hash of the document>`.
"""

import hashlib
import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO

from corrkg_jax.errors import InputError
from corrkg_jax.io.records import OutputRecord
from corrkg_jax.storage import acquire_file_lock, create_file_like
from corrkg_jax.types import Document

_FORMAT_VERSION = 1
_HASH_LENGTH = 12


def get_resume_log_path(output_path: Path) -> Path:
    return output_path.with_name(f"{output_path.name}.partial")


def _compute_hash(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, default=str).encode()).hexdigest()[:_HASH_LENGTH]


def _compute_fingerprint(run_prefix: str, document: Document) -> str:
    return run_prefix + _compute_hash(document.id, document.text)


@contextmanager
def _lock_output(output_path: Path) -> Iterator[None]:
    lock_path = output_path.with_name(f"{output_path.name}.lock")
    with ExitStack() as cleanup, acquire_file_lock(lock_path, f"Another run is writing {output_path}."):
        cleanup.callback(lock_path.unlink, missing_ok=True)  # Runs after the lock is released.
        yield


def _skip_completed_documents(
    log_file: IO[bytes], run_prefix: str, documents: Iterator[Document]
) -> tuple[Iterator[Document], int]:
    """Truncate `log_file` after its last valid record, and return the remaining documents and the completed count."""
    log_file.seek(0)
    valid_bytes = completed_count = 0
    for line in log_file:
        fingerprint = line.removeprefix(b'{"from": "').partition(b'"')[0].decode(errors="replace")
        is_complete = line.endswith(b"\n")
        is_interrupted_write = not is_complete and line.startswith(b'{"from"')
        if not (fingerprint.startswith(run_prefix) or is_interrupted_write):
            raise InputError(
                f"{log_file.name} contains the unfinished output of a run with other settings. Repeat that run to "
                "finish it, delete the file, or choose another output."
            )
        if (document := next(documents, None)) is None:
            break
        if not is_complete or fingerprint != _compute_fingerprint(run_prefix, document):
            documents = chain([document], documents)
            break
        valid_bytes += len(line)
        completed_count += 1
    log_file.truncate(valid_bytes)
    return documents, completed_count


@contextmanager
def open_resume_log(
    output_path: Path,
    run_identity: object,
    documents: Iterable[Document],
    compute_records: Callable[[Iterator[Document], int], Iterable[OutputRecord]],
) -> Iterator[Iterator[OutputRecord]]:
    """Complete the resume log of `output_path`, and yield all its records. It is deleted if the context exits normally.

    Args:
        output_path: The file that the records will be written to. It is locked, but not written.
        run_identity: Everything besides the documents that determines the records, serializable as JSON.
        documents: All input documents. The log is kept up to the first document whose id or text has changed.
        compute_records: Maps the remaining documents and the completed count to one record per remaining document.

    Raises:
        InputError: If another process holds the lock, or the log was written with another `run_identity`.
    """
    log_path = get_resume_log_path(output_path)
    run_prefix = f"{_FORMAT_VERSION}-{_compute_hash(run_identity)}-"
    pending_fingerprints: deque[str] = deque()

    def enqueue_fingerprint(document: Document) -> Document:
        pending_fingerprints.append(_compute_fingerprint(run_prefix, document))
        return document

    with _lock_output(output_path), create_file_like(log_path, output_path).open("a+b") as log_file:
        remaining_documents, completed_count = _skip_completed_documents(log_file, run_prefix, iter(documents))
        try:
            for record in compute_records(map(enqueue_fingerprint, remaining_documents), completed_count):
                line = json.dumps({"from": pending_fingerprints.popleft(), **record}, ensure_ascii=False)
                log_file.write(line.encode() + b"\n")
                log_file.flush()
        finally:
            if not log_path.stat().st_size:
                log_path.unlink()
        log_file.seek(0)
        yield ({key: value for key, value in json.loads(line).items() if key != "from"} for line in log_file)
    log_path.unlink(missing_ok=True)
