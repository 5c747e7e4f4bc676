"""The model's output for one document, as the input of ranking."""

from typing import NamedTuple

from corrkg_jax.preprocessing.document import PreprocessedDocument
from corrkg_jax.ranking.scores import DocumentScores
from corrkg_jax.types import Beam


class ModelOutput(NamedTuple):
    document_index: int
    preprocessed: PreprocessedDocument
    beams: tuple[Beam, ...]
    scores: DocumentScores | None
    """The span head's and the keyword classifier's."""
