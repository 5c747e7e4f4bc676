"""The KL methods on a synthetic corpus of idioms and equally frequent compositional bigrams."""

from itertools import product

import numpy as np
import pytest

from corrkg_jax import KeyphraseExtractor

pytestmark = [pytest.mark.jax, pytest.mark.slow]

TOPIC_LETTERS = "bcdfghjklm"
IDIOMS = [f"q{letter}xk q{letter}wk" for letter in TOPIC_LETTERS]
COMPOSITIONAL_BIGRAMS = [f"q{letter}xp q{letter}wp" for letter in TOPIC_LETTERS]
BIGRAM_FREQUENCY = 60


def generate_corpus():
    """Both words of a bigram belong to one topic. A compositional bigram occurs in that topic, an idiom in another."""
    rng = np.random.default_rng(0)
    topics = [[f"z{topic_letter}o{letter}" for letter in TOPIC_LETTERS] for topic_letter in TOPIC_LETTERS]
    sentences = []
    for topic_index, word_topic in enumerate(topics):
        idiom_topic = topics[(topic_index + 3) % len(topics)]
        bigram_topics = (IDIOMS[topic_index], idiom_topic), (COMPOSITIONAL_BIGRAMS[topic_index], word_topic)
        for (bigram, bigram_topic), _ in product(bigram_topics, range(BIGRAM_FREQUENCY)):
            sentences.append([*rng.choice(bigram_topic, 5), bigram])
            sentences.append([*rng.choice(word_topic, 5), *bigram.split()])
            sentences += [[*rng.choice(word_topic, 5), word] for word in bigram.split()]
    return [f"{' and the '.join(rng.permutation(sentences[index]))}." for index in rng.permutation(len(sentences))]


def test_kl_methods_rank_idioms_above_compositional_bigrams(tmp_path):
    corpus = generate_corpus()
    fitted_extractor = KeyphraseExtractor("closed-kl").fit(corpus)
    fitted_extractor.save(tmp_path / "extractor")
    assert KeyphraseExtractor("closed-kl").terms(corpus) == fitted_extractor.terms(corpus)

    configurations = product(("closed-kl", "variational-kl"), ("ngram-tilda", "tilda-ngram"), (False, True))
    for method, order, is_unweighted in configurations:
        terms = KeyphraseExtractor.load(tmp_path / "extractor", method, order=order, plain=is_unweighted).terms(corpus)
        texts = [term.text for term in terms]
        assert sorted(texts[: len(IDIOMS)]) == IDIOMS
        assert sorted(texts[len(IDIOMS) :]) == COMPOSITIONAL_BIGRAMS
        assert {term.count for term in terms} == {BIGRAM_FREQUENCY}

    in_corpus, out_of_corpus = fitted_extractor.predict(["A qbxp qbwp, or a qbxk qbwk.", "Wind farms."])
    assert [phrase.text for phrase in in_corpus.keyphrases] == ["qbxk qbwk", "qbxp qbwp"]
    assert out_of_corpus.keyphrases == []
    assert "often enough" in out_of_corpus.warnings[0]
