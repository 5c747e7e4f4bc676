"""List a corpus's top terms of two or more words under each method, or count the author keywords among them.

    python benchmarks/terms.py DOCUMENTS.jsonl [--labelled]

Without labels it prints each method's top 20 with `plain=True`. With labels it counts the keywords among each ranking's
top 100 and top 1,000, and adds frequency and pointwise mutual information (PMI) over the same candidates as baselines.
"""

import math
import tempfile
from collections import Counter

from harness import create_parser, print_markdown_table

from corrkg_jax import KeyphraseExtractor, read_documents
from corrkg_jax.text.stemming import TOKEN_PATTERN, stem_phrase

METHODS = ("closed-kl", "tfidf", "textrank", "variational-kl")
KL_ORDERS = ("ngram-tilda", "tilda-ngram")
MIN_TERM_WORDS = 2


def rank_with_methods(documents, extractor_directory, term_count, is_plain):
    """Yield (name, terms) for each method. `extractor_directory` holds a KL extractor fitted on `documents`."""
    options = {"plain": is_plain, "min_words": MIN_TERM_WORDS, "top": term_count}
    suffix = ", plain" if is_plain else ""
    for method in METHODS:
        if method.endswith("kl"):
            for order in KL_ORDERS:
                extractor = KeyphraseExtractor.load(extractor_directory, method, order=order, **options)
                yield f"{method} {order}{suffix}", extractor.terms(documents)
        else:
            yield f"{method}{suffix}", KeyphraseExtractor(method, **options).terms(documents)


def rank_with_baselines(documents, extractor_directory):
    """Yield (name, terms) for frequency and PMI, over all terms that reach the KL methods' minimum count."""
    terms = KeyphraseExtractor.load(extractor_directory, top=10**6).terms(documents)
    word_counts = Counter(word for document in documents for word in TOKEN_PATTERN.findall(document.text.lower()))
    total_count = word_counts.total()
    stem_counts = Counter()
    for word, count in word_counts.items():
        stem_counts[stem_phrase(word)] += count

    def compute_pmi(term):
        stem_probabilities = (stem_counts[(stem,)] / total_count or 1 for stem in stem_phrase(term.text))
        return math.log(term.count / total_count) - sum(map(math.log, stem_probabilities))

    print(f"{len(terms):,} candidates occur at least {min(term.count for term in terms)} times")
    yield "frequency", sorted(terms, key=lambda term: -term.count)
    yield "PMI", sorted(terms, key=compute_pmi, reverse=True)


def print_top_terms(documents, extractor_directory):
    rankings = dict(rank_with_methods(documents, extractor_directory, term_count=20, is_plain=True))
    columns = [[term.text for term in terms] for terms in rankings.values()]
    print_markdown_table(list(rankings), zip(*columns, strict=True))


def print_keyword_counts(documents, extractor_directory):
    keywords = {stem_phrase(phrase) for document in documents for phrase in document.keyphrases}
    for rankings in (
        rank_with_methods(documents, extractor_directory, term_count=1000, is_plain=False),
        rank_with_methods(documents, extractor_directory, term_count=1000, is_plain=True),
        rank_with_baselines(documents, extractor_directory),
    ):
        for name, terms in rankings:
            is_keyword = [stem_phrase(term.text) in keywords for term in terms[:1000]]
            print(f"{name:36} {sum(is_keyword[:100]):4} {sum(is_keyword):5}", flush=True)


def main():
    parser = create_parser(__doc__)
    parser.add_argument("file")
    parser.add_argument("--labelled", action="store_true")
    options = parser.parse_args()
    documents = list(read_documents(options.file, labelled=options.labelled))
    with tempfile.TemporaryDirectory() as extractor_directory:
        KeyphraseExtractor("closed-kl", min_words=MIN_TERM_WORDS).fit(documents).save(extractor_directory)
        if options.labelled:
            print_keyword_counts(documents, extractor_directory)
        else:
            print_top_terms(documents, extractor_directory)


if __name__ == "__main__":
    main()
