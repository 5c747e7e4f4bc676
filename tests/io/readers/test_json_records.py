"""API responses are unwrapped, and records with nested lists are not."""

from samples import write_records

from corrkg_jax import Document, read_documents


def test_reference_list_is_not_unwrapped(tmp_path):
    path = write_records(tmp_path / "a.json", [{"title": "Bees", "references": [{"title": "Tides"}]}])
    assert [document.title for document in read_documents(path)] == ["Bees"]


def test_crossref_response_is_unwrapped(tmp_path):
    response = {"status": "ok", "message": {"items": [{"title": ["Tides"], "DOI": "10.1/x"}]}}
    path = write_records(tmp_path / "a.json", [response])
    assert list(read_documents(path)) == [Document("10.1/x", "", "Tides")]
