"""Measure decoding time as a function of document length, in pages of 500 words.

python benchmarks/long.py DOCUMENTS.jsonl [--pages 10 100]
"""

from functools import partial

from harness import create_parser

from corrkg_jax import KeyphraseGenerator, read_documents
from corrkg_jax.tools.benchmark.timing import time_call

WORDS_PER_PAGE = 500
WARM_UP_PAGE_COUNT = 5


def main():
    parser = create_parser(__doc__)
    parser.add_argument("file")
    parser.add_argument("--pages", type=int, nargs="+", default=[10, 100])
    options = parser.parse_args()
    words = " ".join(document.abstract for document in read_documents(options.file)).split()
    generator = KeyphraseGenerator.from_pretrained()
    generator.generate(" ".join(words[-WORDS_PER_PAGE * WARM_UP_PAGE_COUNT :]))
    for page_count in options.pages:
        text = " ".join(words[: WORDS_PER_PAGE * page_count])
        keyphrases, seconds = time_call(partial(generator.generate, text))
        print(f"{page_count} pages: {seconds:.1f} s, {'; '.join(keyphrase.text for keyphrase in keyphrases)}")


if __name__ == "__main__":
    main()
