"""The corpus term ranking that the generator and the extractors share."""

import numpy as np
import pytest

from corrkg_jax import Term
from corrkg_jax.ranking.corpus_terms import TermLabel, TermTable, rank_record_terms, rank_terms


def make_record(*phrases):
    """Return an output record with the `phrases`, each a (text, score, occurrence count) tuple."""
    keyphrases = [
        {"text": text, "score": score, "present": count > 0, "spans": [[0, 1]] * count}
        for text, score, count in phrases
    ]
    return {"keyphrases": keyphrases}


def label_by_key(keys):
    return (TermLabel(str(key), None) for key in keys)


def test_rank_record_terms_sums_present_phrases_by_key():
    records = [
        make_record(("Wind farms", 0.1, 2), ("wind farm", 0.05, 1), ("coral", 0.9, 1), ("energy", 0.9, 0)),
        make_record(("wind farms", 0.2, 1), ("energy", 0.9, 0)),
    ]
    assert rank_record_terms(records, None) == [Term("wind farms", 0.3, count=3, documents=2)]


def test_rank_record_terms_orders_by_score_then_count():
    records = [make_record(("oak", 0.5, 1), ("reef", 0.5, 2), ("lava", 0.6, 1))] * 2
    assert [term.text for term in rank_record_terms(records, None)] == ["lava", "reef", "oak"]
    assert [term.text for term in rank_record_terms(records, 2)] == ["lava", "reef"]


def test_rank_record_terms_accepts_corpus_without_phrases():
    assert rank_record_terms([], None) == []
    assert rank_record_terms([make_record()], None) == []


@pytest.mark.parametrize(("corpus_size", "expected"), [(1, ["3", "2", "1"]), (49, ["3", "2"]), (50, ["3"])])
def test_rank_terms_scales_document_threshold_with_corpus_size(corpus_size, expected):
    keys = np.array([1, 2, 2, 3, 3, 3])
    phrases = TermTable(keys, *np.ones((4, len(keys))))
    assert [term.text for term in rank_terms(phrases, corpus_size, label_by_key, None)] == expected
