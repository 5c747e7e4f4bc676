"""Only the settings that can affect the records are part of a job's identity."""

from corrkg_jax import DecodeSettings, KeyphraseExtractor
from corrkg_jax.cli.jobs import create_decoding_job, create_extraction_job


def compute_extraction_identity(**settings):
    return create_extraction_job(KeyphraseExtractor(**settings), [], []).identity


def compute_decoding_identity(**settings):
    return create_decoding_job("default", DecodeSettings(**settings), read_input=list).identity


def test_vocabulary_language_affects_identity_only_with_vocabulary():
    vocabulary = {"wind farm": "Wind power"}
    assert compute_extraction_identity(vocabulary_language="de") == compute_extraction_identity()
    german_identity = compute_extraction_identity(vocabulary=vocabulary, vocabulary_language="de")
    assert german_identity != compute_extraction_identity(vocabulary=vocabulary)


def test_beam_count_affects_identity_but_batch_size_does_not():
    default_identity = compute_decoding_identity()
    assert compute_decoding_identity(batch_size=3) == default_identity
    assert compute_decoding_identity(beams=3) != default_identity
