"""Compare TF-IDF and TextRank with YAKE and KeyBERT on the same labelled documents.

    python benchmarks/extract.py LABELLED.jsonl ... [--systems tfidf textrank yake keybert]

Each system returns 10 phrases per document, and runs on each file in a new process, so that its caches are cold. A
warm-up call on one sentence excludes imports and loading from the time.
"""

from pathlib import Path

from harness import create_parser, score_present_keyphrases

from corrkg_jax import KeyphraseExtractor, read_documents
from corrkg_jax.text.model_format import TextFormat
from corrkg_jax.tools.benchmark.timing import run_in_subprocess, time_call
from corrkg_jax.types import Document

PHRASE_COUNT = 10


def format_texts(documents):
    return [TextFormat().format_source(document.title, document.abstract) for document in documents]


def load_yake():
    import yake

    extractor = yake.KeywordExtractor(lan="en", n=3, top=PHRASE_COUNT)

    def extract_phrases(documents):
        return [[phrase for phrase, _ in extractor.extract_keywords(text)] for text in format_texts(documents)]

    return extract_phrases


def load_keybert():
    from keybert import KeyBERT

    extractor = KeyBERT("sentence-transformers/all-MiniLM-L6-v2")

    def extract_phrases(documents):
        rankings = extractor.extract_keywords(format_texts(documents), keyphrase_ngram_range=(1, 2), top_n=PHRASE_COUNT)
        return [[phrase for phrase, _ in ranking] for ranking in rankings]

    return extract_phrases


def load_extractor(system_name):
    """Return a function from documents to their lists of phrases."""
    if system_name == "yake":
        return load_yake()
    if system_name == "keybert":
        return load_keybert()
    extractor = KeyphraseExtractor(system_name)

    def extract_phrases(documents):
        return [[phrase.text for phrase in prediction.keyphrases] for prediction in extractor.predict(documents)]

    return extract_phrases


def measure_system(system_name, path):
    """Return the metrics on present keyphrases, and the documents per second."""
    documents = list(read_documents(path, labelled=True))
    extract_phrases = load_extractor(system_name)
    extract_phrases([Document("0", "Phosphate wind farms hum.")] * 2)
    predictions, seconds = time_call(lambda: extract_phrases(documents))
    return score_present_keyphrases(documents, predictions), len(documents) / seconds


def main():
    parser = create_parser(__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--systems", nargs="+", default=["tfidf", "textrank", "yake", "keybert"])
    options = parser.parse_args()
    for system_name in options.systems:
        for path in options.files:
            metrics, throughput = run_in_subprocess(measure_system, system_name, path)
            scores = f"F1@5 {metrics['f1@5']:.3f}  F1@M {metrics['f1@m']:.3f}"
            print(f"{system_name:9} {path.name:28} {scores}  {throughput:7.0f} doc/s", flush=True)


if __name__ == "__main__":
    main()
