"""The file layouts of the keyphrase benchmarks."""

import pytest
from sample_files import write_and_read, write_files

from corrkg_jax import InputError, read_documents


@pytest.mark.parametrize(
    "content_by_name",
    [
        {"t_src.txt": "wind <eos> we map .\n", "t_trg.txt": "wind;<peos>;air\n"},
        {"t_context.txt": "wind <eot> we map .\n\n", "t_keyphrases.txt": "wind ; air\n"},
        {"t.src": '{"title": "wind", "abstract": "we map ."}\n', "t.tgt": '{"keywords": ["wind", "air"]}\n'},
        {"1.abstr": "wind\r\nwe\n\tmap .\r\n", "1.uncontr": "wind;\n\tair\r\n", "1.contr": "x"},
        {"docsutf8/1.txt": "wind\nwe map .", "keys/1.key": "wind\nair\n", "README": "x"},
        {
            "t.jsonl": '{"document": ["wind\\nwe", "map", "."], "extractive_keyphrases": ["wind"], '
            '"abstractive_keyphrases": ["air"]}'
        },
    ],
    ids=lambda content_by_name: next(iter(content_by_name)),
)
def test_benchmark_layout_is_read_from_directory_or_source_file(tmp_path, content_by_name):
    write_files(tmp_path, content_by_name)
    source_path = tmp_path / next(iter(content_by_name))
    for input_path in (tmp_path, source_path):
        actual = [(document.text, document.keyphrases) for document in read_documents(input_path, labelled=True)]
        assert actual == [("wind\nwe map .", ("wind", "air"))]


@pytest.mark.parametrize(
    "sample_name",
    [
        "kp20k_keywords.json",
        "kptimes_keyword.json",
        "meng_name_fulltext_keywords.json",
        "opennmt_kpg",
        "one2set",
        "exhird",
        "hulth",
        "docsutf8_keys",
        "acm_dl.bib",
    ],
)
def test_published_benchmark_sample_yields_labelled_documents(shared_directory, sample_name):
    documents = list(read_documents(shared_directory / "data/formats" / sample_name, labelled=True))
    assert len(documents) == (3 if "kptimes" in sample_name else 5)
    if sample_name == "acm_dl.bib":
        documents = [document for document in documents if document.abstract]
    for document in documents:
        assert len(document.abstract) > 100
        assert document.keyphrases
        assert max(map(len, document.keyphrases)) < 70
        assert bool(document.title) == (sample_name != "docsutf8_keys")
        assert "<eo" not in document.text + "".join(document.keyphrases)


def test_unequal_line_counts_are_rejected(tmp_path):
    (tmp_path / "a_trg.txt").write_text("x\n")
    with pytest.raises(InputError, match="line 2 has no corresponding line"):
        write_and_read(tmp_path / "a_src.txt", "a\nb\n")


def test_empty_line_is_a_document_unless_trailing(tmp_path):
    (tmp_path / "a_trg.txt").write_text("x\n\ny\n\n")
    assert [document.text for document in write_and_read(tmp_path / "a_src.txt", "a\n\nb\n")] == ["a", "", "b"]
