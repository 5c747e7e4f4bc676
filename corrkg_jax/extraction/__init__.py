"""Unsupervised keyphrase extractors: TF-IDF, TextRank and two KL divergence methods. Only the last two need JAX."""

from typing import TYPE_CHECKING

from corrkg_jax.lazy import create_lazy_getattr

if TYPE_CHECKING:
    from corrkg_jax.extraction.extractor import KeyphraseExtractor
    from corrkg_jax.extraction.settings import ExtractSettings

__all__ = ["ExtractSettings", "KeyphraseExtractor"]

__getattr__ = create_lazy_getattr(__name__, {"ExtractSettings": "settings", "KeyphraseExtractor": "extractor"})
