"""The resume log keeps the records of an interrupted run that are still valid."""

import pytest

from corrkg_jax import Document, InputError
from corrkg_jax.io.resume_log import get_resume_log_path, open_resume_log

DOCUMENTS = [Document(str(index), text) for index, text in enumerate(["wind", "coral", "basalt"])]


def run_job(output_path, documents=DOCUMENTS, run_identity="settings"):
    """Return, for each record, the completed count of the attempt that computed it."""

    def compute_records(remaining_documents, completed_count):
        return ({"resumed_after": completed_count} for _ in remaining_documents)

    with open_resume_log(output_path, run_identity, documents, compute_records) as records:
        return [record["resumed_after"] for record in records]


@pytest.fixture
def interrupted_output_path(tmp_path):
    """An output path whose resume log has the records of the first two documents."""

    def generate_documents():
        yield from DOCUMENTS[:2]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_job(tmp_path / "out.jsonl", generate_documents())
    return tmp_path / "out.jsonl"


def test_completed_records_are_reused_and_log_is_deleted(interrupted_output_path):
    assert run_job(interrupted_output_path) == [0, 0, 2]
    assert not list(interrupted_output_path.parent.iterdir())


def test_truncated_last_line_is_recomputed(interrupted_output_path):
    log_path = get_resume_log_path(interrupted_output_path)
    log_path.write_bytes(log_path.read_bytes()[:-5])
    assert run_job(interrupted_output_path) == [0, 1, 1]


def test_records_are_recomputed_from_first_changed_document(interrupted_output_path):
    changed_documents = [DOCUMENTS[0], Document("1", "quartz"), DOCUMENTS[2]]
    assert run_job(interrupted_output_path, changed_documents) == [0, 1, 1]


def test_log_with_different_identity_is_rejected_and_preserved(interrupted_output_path):
    with pytest.raises(InputError, match="other settings"):
        run_job(interrupted_output_path, run_identity="other")
    assert run_job(interrupted_output_path) == [0, 0, 2]
