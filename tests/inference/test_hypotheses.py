"""`generate_hypotheses`, from a `Bart` module to the input of FreqFS."""

import pytest

from corrkg_jax import InputError, KeyphraseGenerator
from corrkg_jax.freqfs import select_keyphrases
from corrkg_jax.inference import generate_hypotheses
from corrkg_jax.models import Bart, Tokenizer

pytestmark = pytest.mark.jax


def load_model_and_tokenizer(directory):
    return Bart.from_pretrained(directory), Tokenizer.from_pretrained(directory)


@pytest.mark.slow
def test_generate_hypotheses_with_freqfs_matches_paper_mode(training_run_directory):
    model_directory = training_run_directory / "completed/model"
    texts = ["Wind. On WIND.", "Basalt. On BASALT."]
    thresholds = {"present_votes": 2, "absent_votes": 1}
    generator = KeyphraseGenerator.from_pretrained(model_directory, beams=4, dtype="float32", paper=True, **thresholds)

    actual = generate_hypotheses(*load_model_and_tokenizer(model_directory), texts, beams=4)

    for text, hypotheses, expected in zip(texts, actual, generator.predict(texts), strict=True):
        assert tuple(hypotheses) == expected.hypotheses
        assert select_keyphrases(hypotheses, text, **thresholds) == list(expected.keyphrases)


@pytest.mark.slow
def test_generate_hypotheses_drops_unfinished_phrase_of_truncated_beam(training_run_directory):
    """Without the cut, the hypothesis would be " wind; ai"."""
    model, tokenizer = load_model_and_tokenizer(training_run_directory / "completed/model")
    assert generate_hypotheses(model, tokenizer, ["Wind. On WIND."], beams=1, max_new_tokens=11) == [[" wind"]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"texts": "Wind"}, "not one string"),
        ({"beams": 0}, "beams must be at least 1, not 0"),
        ({"beams": 200}, "beams can be at most 130"),
        ({"max_new_tokens": 2}, "max_new_tokens must be at least 3, not 2"),
        ({"max_new_tokens": 161}, "max_new_tokens can be at most 160"),
        ({"batch_size": 0}, "batch_size must be at least 1, not 0"),
        ({"dtype": "float8"}, "not 'float8'"),
    ],
)
def test_generate_hypotheses_rejects_invalid_arguments(tiny_model_directory, arguments, message):
    with pytest.raises(InputError, match=message):
        generate_hypotheses(*load_model_and_tokenizer(tiny_model_directory), **{"texts": ["Wind"]} | arguments)
