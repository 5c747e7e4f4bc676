import numpy as np
import pytest

from corrkg_jax import Document
from corrkg_jax.models.span_columns import PHRASE_INDEX, SPAN_LABEL
from corrkg_jax.training.config import MaskingSettings
from corrkg_jax.training.data.batching import BatchLoader
from corrkg_jax.training.data.cache import load_cached_examples
from corrkg_jax.training.data.masking import PhraseMasker

DOCUMENT = Document(
    "1", "Big wind farms and <mask>. Soil, wind farms.", "ICE", ("oak", "soil", "wind farm", "big wind farms", "ice")
)
MENTION_COUNT = 4
"""The mask tokens in DOCUMENT when all of its phrases are masked."""


class StubGenerator:
    """A random generator that selects every document, and returns `phrase_samples` for its phrases."""

    def __init__(self, phrase_samples):
        self._phrase_samples = phrase_samples

    def random(self, size=None):
        return np.array(self._phrase_samples[:size]) if size else 0.0


def decode_with_masks(tokenizer, token_ids):
    """Decode `token_ids`, with an underscore for each mask token."""
    return "".join("_" if token == tokenizer.mask_token_id else tokenizer.decode([[token]])[0] for token in token_ids)


@pytest.mark.parametrize(
    ("phrase_samples", "expected_source", "expected_target"),
    [
        (
            [1, 1, 1, 1],
            "ICE. Big wind farms and <mask>. Soil, wind farms.",
            " ice; big wind farms; wind farm; soil; oak",
        ),
        ([1, 1, 0, 1], "ICE. Big _ and <mask>. Soil, _.", " ice; soil; big wind farms; wind farm; oak"),
        ([0, 0, 1, 1], "_. _ and <mask>. Soil, wind farms.", " soil; wind farm; ice; big wind farms; oak"),
    ],
)
def test_masked_phrase_becomes_an_absent_phrase(example_encoder, phrase_samples, expected_source, expected_target):
    (example,) = example_encoder.encode_documents([DOCUMENT]).examples
    masker = PhraseMasker(MaskingSettings(documents=1, phrases=0.5), example_encoder)
    masked = masker.mask_example(example, StubGenerator(phrase_samples))
    assert decode_with_masks(example_encoder.tokenizer, masked.source_ids) == expected_source
    assert decode_with_masks(example_encoder.tokenizer, masked.target_ids) == expected_target


def test_masking_shifts_spans_and_drops_those_with_a_masked_token(example_encoder, decode_spans):
    document = Document("1", "Big wind farms, wet soil.", "", ("wind farms",))
    (example,) = example_encoder.encode_documents([document]).examples
    masker = PhraseMasker(MaskingSettings(documents=1, phrases=1), example_encoder)
    source_ids, _, _, spans = masker.mask_example(example, np.random.default_rng(0))
    assert decode_spans(source_ids, spans) == ["Big", "wet", "wet soil", "soil"]
    assert spans[:, PHRASE_INDEX].tolist() == [0, 1, 2, 3]
    assert not spans[:, SPAN_LABEL].any()


def test_masking_has_its_rate_and_depends_only_on_seed_and_step(example_encoder, tmp_path):
    batch_size = 40
    examples = load_cached_examples("data", lambda: [DOCUMENT] * batch_size, "", example_encoder, tmp_path)
    masker = PhraseMasker(MaskingSettings(documents=0.3, phrases=1), example_encoder)

    def create_loader():
        return BatchLoader(examples, batch_size, device_count=1, seed=0, microbatch_count=2, masker=masker)

    loader = create_loader()
    sources = [loader[step].source for step in range(20)]
    mask_counts = [(source.token_ids == example_encoder.tokenizer.mask_token_id).sum() for source in sources]
    assert np.mean(mask_counts) / MENTION_COUNT / batch_size == pytest.approx(0.3, abs=0.05)
    np.testing.assert_equal(create_loader()[7].source, sources[7])
