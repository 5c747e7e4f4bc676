from dataclasses import replace

import numpy as np
import pytest

from corrkg_jax import Document
from corrkg_jax.models.span_columns import PHRASE_INDEX, SPAN_LABEL
from corrkg_jax.preprocessing.document import preprocess_verbatim, preprocess_with_windows


def test_span_labels_prefer_exact_matches_to_stemmed_matches(example_encoder, decode_spans):
    document = Document("1", "Organs, organ, organization, models, AIDS.", "", ("organ", "modeling", "aids", "oak"))
    source_ids, _, _, spans = example_encoder.encode_documents([document]).examples[0]
    assert decode_spans(source_ids, spans[spans[:, SPAN_LABEL] == 1]) == ["Organs", "organ", "models", "AIDS"]
    assert spans[:, PHRASE_INDEX].tolist() == [0, 0, 1, 2, 3]


@pytest.mark.parametrize("has_spans", [False, True])
@pytest.mark.parametrize(
    ("is_normalized", "preprocess"), [(True, preprocess_with_windows), (False, preprocess_verbatim)]
)
def test_source_tokens_equal_those_of_decoding(example_encoder, is_normalized, preprocess, has_spans):
    document = Document("1", "Results\n\nCaf&eacute;  noise is <i>loud</i>.", "A STUDY OF URBAN NOISE.", ("noise",))
    encoder = replace(example_encoder, is_normalized=is_normalized, has_mentions=False, has_spans=has_spans)
    (example,) = encoder.encode_documents([document]).examples
    (window,) = preprocess(document, encoder.tokenizer, encoder.text_format, encoder.max_source_tokens).windows
    np.testing.assert_array_equal(example.source_ids, window.token_ids)
