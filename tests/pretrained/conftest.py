"""Fixtures that load the bundled model once per session."""

import jax
import pytest

from corrkg_jax import KeyphraseExtractor


@pytest.fixture(scope="session")
def predictor(bart_base_directory):
    """The `KeyphraseGenerator` of the bundled model, on one device to limit compilation."""
    from corrkg_jax import KeyphraseGenerator

    generator = KeyphraseGenerator.from_pretrained(dtype="float32", batch_size=16)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(jax, "local_devices", lambda: jax.devices()[:1])
        _ = generator.runners  # The runners select their devices when they are created.
    return generator


@pytest.fixture(scope="module", params=[pytest.param("generator", marks=pytest.mark.slow), "tfidf", "textrank"])
def method(request):
    """The name of the keyphrase method under test."""
    return request.param


@pytest.fixture(scope="module")
def method_predictor(request, method):
    """The generator or the extractor that implements `method`."""
    return request.getfixturevalue("predictor") if method == "generator" else KeyphraseExtractor(method)
