"""Keyphrase generation with CorrKG. Each name is imported on first use, so importing the package is instant.

The paper's components are in `corrkg_jax.models`, `corrkg_jax.losses`, `corrkg_jax.freqfs` and `corrkg_jax.transport`.
"""

from typing import TYPE_CHECKING

from corrkg_jax.lazy import create_lazy_getattr

if TYPE_CHECKING:
    from corrkg_jax.errors import InputError as InputError
    from corrkg_jax.evaluation.api import evaluate_keyphrases as evaluate_keyphrases
    from corrkg_jax.extraction.extractor import KeyphraseExtractor as KeyphraseExtractor
    from corrkg_jax.extraction.settings import ExtractSettings as ExtractSettings
    from corrkg_jax.generator import KeyphraseGenerator as KeyphraseGenerator
    from corrkg_jax.io.readers import read_documents as read_documents
    from corrkg_jax.io.records import ReadOptions as ReadOptions
    from corrkg_jax.ranking.settings import DecodeSettings as DecodeSettings
    from corrkg_jax.training.api import TrainingResult as TrainingResult
    from corrkg_jax.training.api import train_model as train_model
    from corrkg_jax.types import Document as Document
    from corrkg_jax.types import Keyphrase as Keyphrase
    from corrkg_jax.types import Prediction as Prediction
    from corrkg_jax.types import Term as Term

__version__ = "0.3.0.dev0"

_MODULE_BY_NAME = {
    "DecodeSettings": "ranking.settings",
    "Document": "types",
    "ExtractSettings": "extraction.settings",
    "InputError": "errors",
    "Keyphrase": "types",
    "KeyphraseExtractor": "extraction.extractor",
    "KeyphraseGenerator": "generator",
    "Prediction": "types",
    "ReadOptions": "io.records",
    "Term": "types",
    "TrainingResult": "training.api",
    "evaluate_keyphrases": "evaluation.api",
    "read_documents": "io.readers",
    "train_model": "training.api",
}
__all__ = list(_MODULE_BY_NAME)
__getattr__ = create_lazy_getattr(__name__, _MODULE_BY_NAME)
