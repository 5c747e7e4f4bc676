"""Seeded synthetic models and abstracts of realistic sizes."""

import tempfile
import weakref
from pathlib import Path

import numpy as np
from tokenizers import ByteLevelBPETokenizer

from corrkg_jax.models.checkpoint.bundle import ModelBundle
from corrkg_jax.models.checkpoint.file_names import KEYWORD_CLASSIFIER_FILE
from corrkg_jax.models.checkpoint.files import DEFAULT_MODEL, resolve_model_directory
from corrkg_jax.models.checkpoint.metadata import ModelMetadata
from corrkg_jax.models.checkpoint.weights import HostWeights, pad_vocabulary, read_component
from corrkg_jax.models.config import BartConfig, compute_weight_shapes
from corrkg_jax.models.span_head import init_head_weights
from corrkg_jax.models.tokenizer import Tokenizer
from corrkg_jax.text.english.lexicon import FUNCTION_WORDS, load_word_counts
from corrkg_jax.types import Document

TARGET_TOKEN_COUNT = 18
"""The mean length of a scientific abstract's keyphrase list."""
_MEAN_SENTENCE_COUNT = 8
_TERMS_PER_SENTENCE = 7
_KEYPHRASE_COUNT = 5
_WORD_POOL_SIZE = 20_000
_TERM_POOL_SIZE = 20_000
_MAX_TERM_WORDS = 3
_TOKENIZER_DOCUMENT_COUNT = 1000
_WEIGHT_STANDARD_DEVIATION = 0.02
_MAX_HEAD_WIDTH = 256


def _build_config(width: int, layer_count: int, head_count: int, vocab_size: int = 50265) -> BartConfig:
    return BartConfig(
        vocab_size=vocab_size,
        d_model=width,
        max_position_embeddings=1024,
        encoder_layers=layer_count,
        encoder_attention_heads=head_count,
        encoder_ffn_dim=4 * width,
        decoder_layers=layer_count,
        decoder_attention_heads=head_count,
        decoder_ffn_dim=4 * width,
        attention_dropout=0.1,
        activation_dropout=0.1,
    )


CONFIG_BY_SIZE = {
    "base": _build_config(width=768, layer_count=6, head_count=12),
    "large": _build_config(width=1024, layer_count=12, head_count=16),
    "tiny": _build_config(width=32, layer_count=1, head_count=2, vocab_size=2000),
}


def _sample_zipf(rng: np.random.Generator, population: list[str], count: int) -> list[str]:
    """Sample `count` items of `population`, each with a probability about inversely proportional to its rank."""
    indices = (len(population) ** rng.random(count)).astype(np.int32) - 1
    return [population[index] for index in indices]


def _generate_document(
    rng: np.random.Generator, document_id: str, term_pool: list[str], function_words: list[str]
) -> Document:
    length_factor = rng.lognormal(mean=-0.06, sigma=0.35)  # Its expected value is 1.
    sentence_count = int(np.clip(round(_MEAN_SENTENCE_COUNT * length_factor), 1, 2 * _MEAN_SENTENCE_COUNT))
    terms = _sample_zipf(rng, term_pool, _TERMS_PER_SENTENCE * sentence_count)
    separators = _sample_zipf(rng, function_words, len(terms))
    phrases = [f"{separator} {term}" for separator, term in zip(separators, terms, strict=True)]
    sentences = (
        " ".join(phrases[start : start + _TERMS_PER_SENTENCE]).capitalize() + "."
        for start in range(0, len(phrases), _TERMS_PER_SENTENCE)
    )
    return Document(document_id, " ".join(sentences), keyphrases=tuple(terms[:_KEYPHRASE_COUNT]))


def generate_documents(count: int) -> list[Document]:
    """Return `count` documents of about 8 sentences, which alternate function words and recurring terms."""
    rng = np.random.default_rng(0)
    word_counts = load_word_counts()
    frequent_words = sorted(word_counts, key=lambda word: -word_counts[word])[:_WORD_POOL_SIZE]
    content_words = [word for word in frequent_words if word not in FUNCTION_WORDS]
    term_lengths = (1 + rank % _MAX_TERM_WORDS for rank in range(_TERM_POOL_SIZE))
    term_pool = [" ".join(_sample_zipf(rng, content_words, length)) for length in term_lengths]
    function_words = sorted(FUNCTION_WORDS)
    return [_generate_document(rng, str(index), term_pool, function_words) for index in range(count)]


def _generate_weights(config: BartConfig) -> HostWeights:
    rng = np.random.default_rng(0)
    weights = {}
    for name, shape in compute_weight_shapes(config).items():
        is_norm_scale = "norm" in name and name.endswith("weight")
        noise = _WEIGHT_STANDARD_DEVIATION * rng.standard_normal(shape, np.float32)
        weights[name] = noise + 1 if is_norm_scale else noise
    weights["final_logits_bias"] *= 0
    return pad_vocabulary(weights, config)


def _train_tokenizer(config: BartConfig) -> Tokenizer:
    """Train a tokenizer on synthetic documents, because BART's would have to be downloaded."""
    bpe_tokenizer = ByteLevelBPETokenizer()
    texts = (document.text for document in generate_documents(_TOKENIZER_DOCUMENT_COUNT))
    special_tokens = ["<s>", "<pad>", "</s>", "<unk>"]
    bpe_tokenizer.train_from_iterator(
        texts, config.vocab_size, show_progress=False, special_tokens=list(special_tokens)
    )
    # Worker processes load the tokenizer from its directory, which therefore lives as long as it does.
    directory = tempfile.TemporaryDirectory()
    bpe_tokenizer.save(f"{directory.name}/tokenizer.json")
    tokenizer = Tokenizer(Path(directory.name), config)
    weakref.finalize(tokenizer, directory.cleanup)
    return tokenizer


def generate_model(size: str, has_bart_weights: bool = True) -> ModelBundle:
    """Return a model with random BART and span head weights, and the bundled model's keyword classifier and ranker."""
    config = CONFIG_BY_SIZE[size]
    bundled_directory = resolve_model_directory(DEFAULT_MODEL)
    return ModelBundle(
        config=config,
        tokenizer=_train_tokenizer(config),
        metadata=ModelMetadata.read(bundled_directory) or ModelMetadata(),
        has_span_head=True,
        weights=_generate_weights(config) if has_bart_weights else {},
        head_weights=init_head_weights(config.d_model, min(_MAX_HEAD_WIDTH, config.d_model), layer_count=1, seed=0),
        keyword_weights=read_component(bundled_directory / KEYWORD_CLASSIFIER_FILE),
    )
