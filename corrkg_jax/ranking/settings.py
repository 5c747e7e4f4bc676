"""The settings of phrase selection and of decoding, shared by the command line and the Python API."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PlainValidator, PositiveInt, model_validator

from corrkg_jax.settings import Settings

DEFAULT_BEAM_COUNT = 50
FAST_BEAM_COUNT = 15
DEFAULT_MAX_NEW_TOKENS = 64
MAX_BEAM_COUNT = 500
MAX_NEW_TOKENS_LIMIT = 512
MAX_SEARCH_TOKENS = 32_000
"""The limit on `beams` times `max_new_tokens`."""

PER_CALL_SETTING_NAMES = ("top", "exclude", "stop_words", "vocabulary_only")
"""The fields of `PhraseSettings` that one call may override."""
SEARCH_SETTING_NAMES = ("beams", "fast", "dtype", "max_new_tokens", "length_penalty", "batch_size")

Selection = Literal["freqfs", "unsorted", "unfiltered", "union"]
DtypeName = Literal["float32", "bfloat16", "int8"]


def _parse_vocabulary_setting(value: Any) -> Path | dict[str, str] | None:
    if isinstance(value, str | PathLike):
        return Path(value)
    if isinstance(value, Mapping) and all(isinstance(text, str) for pair in value.items() for text in pair):
        return dict(value)
    if value is not None:
        raise ValueError("vocabulary should be a file name, or a dict from terms to their preferred forms.")
    return None


class PhraseSettings(Settings):
    """The settings that the generator and the extractors share."""

    top: PositiveInt | None = None
    """Return this many of the best phrases."""
    exclude: tuple[str, ...] = ()
    """Never return this phrase, in the singular or the plural."""
    stop_words: tuple[str, ...] = ()
    """No phrase may start or end with one of these words."""
    vocabulary: Annotated[Path | dict[str, str] | None, PlainValidator(_parse_vocabulary_setting)] = None
    """A table of terms and their preferred forms, or a SKOS thesaurus. Its terms are looked up in the text."""
    vocabulary_language: str = "en"
    """The language of the labels that are read from a SKOS thesaurus."""
    vocabulary_only: bool = False
    """Return only the vocabulary's terms."""

    @model_validator(mode="after")
    def _check_vocabulary(self) -> Self:
        if self.vocabulary_only and self.vocabulary is None:
            raise ValueError("vocabulary_only needs a vocabulary.")
        return self


@dataclass(frozen=True)
class SearchConfig:
    """The resolved settings of beam search. A `beam_count` of 0 means no search; see `DecodeSettings` for the rest."""

    beam_count: int
    is_fast: bool
    dtype: DtypeName | None
    max_new_tokens: int
    length_penalty: float
    batch_size: int | None


class DecodeSettings(PhraseSettings):
    """The options of `KeyphraseGenerator` and of `corrkg decode`."""

    beams: Annotated[int, Field(ge=1, le=MAX_BEAM_COUNT)] | None = None
    """The beam width. By default, that stored with the model's span head, or else 50. 1 is greedy decoding."""
    fast: bool = False
    """No search, for a model with a span head. For others, 15 beams over a token shortlist, with int8 matrix
    multiplication."""
    selection: Selection | None = None
    """Select by votes alone: FreqFS, or FreqFS without its sorting or its filtering (the paper's Table 5)."""
    present_only: bool = False
    """Return only phrases that occur in the text."""
    present_votes: PositiveInt | None = None
    """Select by votes alone, with this minimum for a phrase that occurs in the text."""
    absent_votes: PositiveInt | None = None
    """Select by votes alone, with this minimum for a phrase that does not occur in the text."""
    paper: bool = False
    """The paper's method alone: no text normalization, FreqFS at 13 and 2, and phrases as the model wrote them."""
    max_new_tokens: Annotated[int, Field(ge=3, le=MAX_NEW_TOKENS_LIMIT)] = DEFAULT_MAX_NEW_TOKENS
    """The maximum length of a beam, in tokens."""
    max_source_tokens: Annotated[int, Field(ge=8)] | None = None
    """A longer text is split into windows. By default 512; `paper` truncates the text at the model's maximum length."""
    length_penalty: float = 1.0
    """A finished beam's log-probability is divided by its length to this power."""
    dtype: DtypeName | None = None
    """By default bfloat16 where the hardware supports it natively. int8 applies to the layers' matrices only."""
    batch_size: PositiveInt | None = None
    """The number of documents searched at once on each device. The default depends on the device."""
    workers: NonNegativeInt | None = None
    """The number of processes that preprocess and rank a large input; 0 uses none. By default, one for each spare core
    with an accelerator, and one for every 8 cores on a CPU with at least 16."""

    @model_validator(mode="after")
    def _check_against_beam_count(self) -> Self:
        for name in ("present_votes", "absent_votes"):
            if (votes := getattr(self, name) or 0) > self.beam_count:
                raise ValueError(f"{name} can't be {votes}: there are only {self.beam_count} beams.")
        if self.beam_count * self.max_new_tokens > MAX_SEARCH_TOKENS:
            raise ValueError(f"beams times max_new_tokens can be at most {MAX_SEARCH_TOKENS:,}.")
        return self

    @property
    def beam_count(self) -> int:
        """The beam width, unless a span head determines it."""
        return self.beams or (FAST_BEAM_COUNT if self.fast else DEFAULT_BEAM_COUNT)

    @property
    def requires_vote_ranking(self) -> bool:
        """Whether a setting selects by votes alone, so that a span head is not used."""
        return bool(self.paper or self.selection or self.present_votes or self.absent_votes)

    @property
    def needs_search(self) -> bool:
        """Whether a setting asks for beams, even from a model that has a span head."""
        return bool(self.beams) or self.requires_vote_ranking

    @property
    def search_config(self) -> SearchConfig:
        """The search configuration, unless a span head determines it."""
        return SearchConfig(
            self.beam_count, self.fast, self.dtype, self.max_new_tokens, self.length_penalty, self.batch_size
        )

    def with_beams(self, beam_count: int) -> "DecodeSettings":
        """Return a validated copy in which `beams` is `beam_count`."""
        values: dict[str, Any] = dict(self) | {"beams": beam_count}
        return DecodeSettings(**values)
