"""The training data of the KL methods, against brute-force search."""

import numpy as np

from corrkg_jax import KeyphraseExtractor
from corrkg_jax.extraction.kl import contexts


def test_tilda_token_occurs_in_sentences_with_all_words_but_not_the_ngram(monkeypatch):
    monkeypatch.setattr(contexts, "MIN_CORPUS_WORDS", 1)
    rng = np.random.default_rng(0)
    sentences = [rng.choice(["oak", "reef", "lava", "dune", "the", "tide"], 5).tolist() for _ in range(200)]
    sentences = [words for words in sentences if set(words) != {"the"}]
    extractor = KeyphraseExtractor("closed-kl", candidates="ngrams", max_words=3)
    batches = list(extractor._iterate_batches([". ".join(map(" ".join, sentences))]))

    ngram_hashes, data = contexts.build_context_data(batches, extractor.settings)

    def find_sentence_indices(token_id):
        return set(data.occurrences[data.occurrences[:, 0] == token_id, 1])

    content_words = [word for words in sentences for word in words if word != "the"]
    word_by_id = dict(zip(data.word_ids.tolist(), content_words, strict=True))
    ngram_count = len(ngram_hashes)
    assert ngram_count > 50
    for ngram_id in len(word_by_id) + np.arange(ngram_count):
        ngram = [word_by_id[word_id] for word_id in data.token_words[ngram_id] if word_id >= 0]
        ngram_sentences = {index for index, words in enumerate(sentences) if " ".join(ngram) in " ".join(words)}
        cooccurrence_sentences = {index for index, words in enumerate(sentences) if set(ngram) <= set(words)}
        assert find_sentence_indices(ngram_id) == ngram_sentences
        if len(set(ngram)) > 1:
            assert find_sentence_indices(ngram_id + ngram_count) == cooccurrence_sentences - ngram_sentences
