"""A model directory has no label word that fewer than three distinct training documents use."""

import json

from corrkg_jax import Document
from corrkg_jax.models.checkpoint.metadata import ModelMetadata
from corrkg_jax.text.model_format import TextFormat
from corrkg_jax.training.data.cache import ExampleStore, write_examples
from corrkg_jax.training.data.encoding import ExampleEncoder


def test_only_words_of_three_distinct_documents_are_kept(tiny_model, tmp_path):
    label_lists = [("gout", "diet"), ("gout", "diet", "pain"), ("Gout", "knee"), *[("rare surname",)] * 3]
    documents = [Document("a", "A case report.", keyphrases=labels) for labels in label_lists]
    encoder = ExampleEncoder(tiny_model.tokenizer, TextFormat(), 64, 32)
    write_examples("data.train", [encoder.encode_documents([document]) for document in documents], tmp_path)
    assert ExampleStore(tmp_path).label_words == ["gout"]


def test_unfiltered_words_of_an_earlier_release_are_read_but_not_saved_again(tmp_path):
    (tmp_path / "corrkg.json").write_text(json.dumps({"format_version": 1, "label_words": ["surname"]}))
    metadata = ModelMetadata.read(tmp_path)
    assert metadata.label_words == ["surname"]
    metadata.write(tmp_path)
    assert "surname" not in (tmp_path / "corrkg.json").read_text()

    ModelMetadata(label_words=["gout"], label_word_min_documents=3).write(tmp_path)
    assert ModelMetadata.read(tmp_path).label_words == ["gout"]
