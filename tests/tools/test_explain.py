"""The explanation page, and its transport plans against POT's exact solver."""

import re
from html.parser import HTMLParser

import numpy as np
import ot
import pytest
import tiny_models
from samples import SOURCES, TARGETS, write_records
from scipy.special import softmax

from corrkg_jax.tools.explain.transport_plans import compute_transport_plans

pytestmark = pytest.mark.slow


class PageParser(HTMLParser):
    """Collects a page's tags, attribute names and text."""

    def __init__(self):
        super().__init__()
        self.tags = []
        self.attribute_names = set()
        self.text = ""

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attribute_names.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def test_explain_page_is_self_contained_and_escapes_input(run_cli, training_run_directory, tmp_path):
    text = 'Wind <script>alert("x")</script> & <img src=x onerror=y> On WIND.'
    input_path = write_records(tmp_path / "data.jsonl", [{"id": "<script>", "text": text}, {"text": ""}])
    page_path = tmp_path / "page.html"
    options = "--model", training_run_directory / "completed/model", "--beams=4", "--dtype=float32"

    assert run_cli("explain", input_path, *options, "--output", page_path)[0] == 0

    page, parser = page_path.read_text(), PageParser()
    parser.feed(page)
    assert text in parser.text
    assert parser.tags.count("svg") == 2
    assert re.search("<mark[^>]*>Wind<", page)
    assert not {"script", "img", "link"}.intersection(parser.tags)
    assert not {"src", "href"} & parser.attribute_names


@pytest.mark.jax
def test_compute_transport_plans_matches_exact_solver(tiny_model):
    source_ids = tiny_models.encode_text(tiny_model, SOURCES[1])
    target_ids = tiny_models.encode_text(tiny_model, TARGETS[1])
    logits, cross_attention = tiny_models.run_forward_pass(tiny_model, source_ids, target_ids)
    embeddings = np.asarray(tiny_model.weights["shared.weight"][: tiny_model.config.vocab_size], float)
    cost = ot.dist(embeddings[source_ids], softmax(logits.astype(float), axis=1) @ embeddings, metric="cosine")
    attention_masses = cross_attention.astype(float).mean(axis=(0, 1))

    actual = compute_transport_plans(tiny_model, source_ids, target_ids)

    assert actual.source_tokens[:3] == ["<s>", "C", "a"]
    assert actual.target_tokens[-2:] == ["e", "</s>"]
    for plan, masses in zip(actual.plans, (attention_masses, np.ones(len(source_ids))), strict=True):
        normalized_masses = masses / masses.sum()
        assert plan.distance == pytest.approx(ot.emd2(normalized_masses, ot.unif(len(target_ids)), cost), rel=1e-3)
        assert plan.matrix[1].sum() == pytest.approx(normalized_masses[1], rel=1e-3)
