"""The tokens of a source's words, in the forms that keyphrases use. A shortlist for decoding starts with them."""

import re

import numpy as np

from corrkg_jax.models.tokenizer import Tokenizer

_WORD_PATTERN = re.compile(r"\w+")


def collect_required_tokens(tokenizer: Tokenizer, source_ids: np.ndarray, phrase_separator: str) -> np.ndarray:
    """Return the distinct tokens that a source's shortlist should contain, in order of priority.

    They are those of `phrase_separator`, of the source, of its lower-cased text, and of each word with and without a
    plural "s".
    """
    text = tokenizer.decode([source_ids.tolist()])[0].lower()
    words = list(dict.fromkeys(_WORD_PATTERN.findall(text)))
    inflected_words = [word.removesuffix("s") if word.endswith("s") else f"{word}s" for word in words]
    separator_sample, word_forms = tokenizer.encode(
        [f" a{phrase_separator} a", f"{text} {' '.join(words + inflected_words)}"]
    )
    token_ids = np.concatenate([separator_sample.token_ids, source_ids, word_forms.token_ids])
    return np.array(list(dict.fromkeys(token_ids.tolist())))
