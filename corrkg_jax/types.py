"""The input and output records of the generator and the extractors."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple, cast

from corrkg_jax.errors import InputError

Span = tuple[int, int]
"""The start and the exclusive end of a substring, as character offsets."""

MAX_DOCUMENT_CHARACTERS = 5_000_000


@dataclass(frozen=True)
class Document:
    """An input document.

    Attributes:
        id: Copied to the document's `Prediction`.
        abstract: The body: an abstract, or all of a text without a title.
        title: Empty if there is none.
        keyphrases: The gold phrases, or None if the document is unlabelled.

    Raises:
        InputError: If the text exceeds `MAX_DOCUMENT_CHARACTERS`, or a field contains an unpaired surrogate.
    """

    id: str
    abstract: str
    title: str = ""
    keyphrases: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if len(self.title) + len(self.abstract) > MAX_DOCUMENT_CHARACTERS:
            raise InputError(
                f"Document {self.id!r} has more than {MAX_DOCUMENT_CHARACTERS:,} characters, which is the limit."
            )
        try:
            for field_name in ("id", "title", "abstract"):
                str(getattr(self, field_name)).encode()
            field_name = "keyphrases"
            "; ".join(self.keyphrases or ()).encode()
        except UnicodeEncodeError as error:
            raise InputError(
                f"Document {self.id!r} contains an unpaired surrogate (U+{ord(error.object[error.start]):04X}) "
                f"at offset {error.start} of its {field_name}."
            ) from error

    @property
    def text(self) -> str:
        """The string that spans index: the title, a line feed and the abstract."""
        return f"{self.title}\n{self.abstract}" if self.title else self.abstract


Text = str | Document


@dataclass(frozen=True)
class Keyphrase:
    """A phrase of a `Prediction`.

    Attributes:
        text: The phrase.
        score: Higher is better: a probability, the fraction of beams that contain the phrase, or an extractor's score.
        votes: The number of beams that contain the phrase. For an extractor, its number of occurrences.
        present: Whether the phrase occurs in the document.
        spans: The offsets of each occurrence in `Document.text`.
        uri: The identifier of the phrase's concept in the vocabulary, if it has one.
    """

    text: str
    score: float
    votes: int
    present: bool
    spans: tuple[Span, ...]
    uri: str | None = None


class Beam(NamedTuple):
    """A decoded hypothesis of beam search.

    Attributes:
        text: The phrases, joined by the model's phrase separator.
        is_truncated: Whether the beam reached `max_new_tokens`, so that its last phrase is incomplete.
        window_index: The window of a long document that the beam was generated from.
    """

    text: str
    is_truncated: bool = False
    window_index: int = 0


class Evidence(NamedTuple):
    """The scores of the span head and the keyword classifier, in serializable form. Each mapping is sorted by score.

    Attributes:
        spans: The span head's logit for each of the document's top-scoring phrases.
        keywords: The classifier's log-probability for each present keyword and for the top-scoring absent ones.
    """

    spans: dict[str, float]
    keywords: dict[str, float]


@dataclass(frozen=True)
class Prediction:
    """The output record of one document.

    Attributes:
        id: The document's id.
        keyphrases: The selected phrases, best first.
        warnings: Messages about the document, such as truncation.
        beams: The decoded beams, by window and then best first.
        evidence: The span head's and the classifier's scores, if they were used.
    """

    id: str
    keyphrases: list[Keyphrase]
    warnings: tuple[str, ...] = ()
    beams: tuple[Beam, ...] = ()
    evidence: Evidence | None = None

    @property
    def hypotheses(self) -> tuple[str, ...]:
        """The text of each beam."""
        return tuple(beam.text for beam in self.beams)


@dataclass(frozen=True)
class Term:
    """A term of a corpus.

    Attributes:
        text: The term.
        score: Higher is better.
        count: Its number of occurrences in the corpus.
        documents: The number of documents that have it as a phrase.
        uri: The identifier of the term's concept in the vocabulary, if it has one.
    """

    text: str
    score: float
    count: int
    documents: int
    uri: str | None = None


def _is_missing_value(value: object) -> bool:
    """Return True for None, NaN and `pandas.NA`."""
    return value is None or type(value).__name__ == "NAType" or (isinstance(value, Real) and math.isnan(value))


def _is_single_text(texts: object) -> bool:
    return isinstance(texts, str | bytes) or not isinstance(texts, Iterable)


def iterate_documents(texts: Text | Iterable[Text]) -> Iterator[Document]:
    """Yield each of `texts` as a `Document`. A string's id is its position from 1; a missing value is an empty text."""
    if isinstance(texts, Mapping) or hasattr(texts, "columns"):
        raise InputError(f"A {type(texts).__name__} would be read as its keys. Give its texts, or Documents.")
    for position, text in enumerate(cast(Iterable[Text], [texts] if _is_single_text(texts) else texts), 1):
        if isinstance(text, Document):
            yield text
        elif isinstance(text, str):
            yield Document(str(position), text)
        elif _is_missing_value(text):
            yield Document(str(position), "")
        else:
            raise InputError(f"Text {position} should be a str or a Document, not {type(text).__name__}.")


def collect_keyphrases(
    texts: Text | Iterable[Text], predict: Callable[[Iterable[Document]], Iterable[Prediction]]
) -> list[Keyphrase] | list[list[Keyphrase]]:
    """Return the phrases of one text, or a list for each of several. Each record's warnings become `UserWarning`s."""
    keyphrase_lists = []
    for prediction in predict(iterate_documents(texts)):
        for message in prediction.warnings:
            warnings.warn(f"Document {prediction.id}: {message}", stacklevel=3)
        keyphrase_lists.append(prediction.keyphrases)
    return keyphrase_lists[0] if _is_single_text(texts) else keyphrase_lists
