"""Format detection by extension and by content."""

import gzip

import pytest
from sample_files import EXPORT_DOCUMENT, EXPORT_TEMPLATE_BY_NAME, write_and_read, write_export

from corrkg_jax import InputError, read_documents


@pytest.mark.parametrize("file_name", EXPORT_TEMPLATE_BY_NAME)
def test_export_is_detected_by_extension_and_by_content(tmp_path, file_name):
    path = write_export(tmp_path, file_name, record_count=2)
    assert list(read_documents(path, labelled=True)) == [EXPORT_DOCUMENT] * 2
    compressed_content = gzip.compress(path.read_bytes().replace(b"\n", b"\r\n"))
    assert write_and_read(tmp_path / "b.txt.gz", compressed_content) == [EXPORT_DOCUMENT] * 2


@pytest.mark.parametrize(
    "content",
    [
        "RT Journal\nA1 Anon\nT1 Bees\nAB Hives cool.\n\nRT Journal\nT1 Tides\n",
        "Title: Bees\nSource: Apiary\n\nTitle: Tides\nSource: Shore\n",
    ],
)
def test_unsupported_tagged_format_is_rejected(tmp_path, content):
    with pytest.raises(InputError, match="tagged format"):
        write_and_read(tmp_path / "a.txt", content, labelled=False)


@pytest.mark.parametrize(
    "text",
    [
        "Title: Bees\nAbstract: Hives cool.\nKeywords: bees",
        "AI is new.\nUK law is old.\nEU law too.\nUS law too.",
        "NA",
    ],
)
def test_prose_is_not_detected_as_export(tmp_path, text):
    assert [document.text for document in write_and_read(tmp_path / "a.txt", text, labelled=False)] == [text]


@pytest.mark.parametrize("prefix", [" " * 30 + "Wind farm wakes\n", "\n", " \t \n"], ids=["indented", "empty", "blank"])
def test_leading_whitespace_does_not_stall_format_detection(tmp_path, prefix):
    text = prefix * 60 + "We model wake losses."
    (path := tmp_path / "thesis.txt").write_text(text)
    assert [document.text.strip() for document in read_documents(path)] == [text.strip()]
