"""Extraction settings, shared by the command line and the Python API."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, PositiveInt, model_validator

from corrkg_jax.ranking.settings import PhraseSettings

Method = Literal["tfidf", "textrank", "closed-kl", "variational-kl"]
KL_METHODS = tuple(method for method in get_args(Method) if method.endswith("-kl"))
_MAX_PHRASE_WORDS = 8
_METHODS_BY_SETTING = {"window": ("textrank",), "order": KL_METHODS, "epochs": KL_METHODS, "seed": KL_METHODS}
"""The settings that apply only to some methods."""


def find_unused_settings(method: str) -> set[str]:
    """Return the names of the settings that have no effect on `method`."""
    return {name for name, methods in _METHODS_BY_SETTING.items() if method not in methods}


class ExtractSettings(PhraseSettings):
    """The options of `KeyphraseExtractor` and `corrkg extract`."""

    method: Method = "tfidf"
    """The scoring method."""
    candidates: Literal["noun-phrases", "ngrams"] = "noun-phrases"
    """The candidate type. An n-gram is any word sequence between stop words and punctuation."""
    min_words: PositiveInt = 1
    """The minimum number of words in a phrase."""
    max_words: Annotated[int, Field(ge=1, le=_MAX_PHRASE_WORDS)] = 4
    """The maximum number of words in a phrase."""
    plain: bool = False
    """Use the textbook formula, without smoothing or the prior on a phrase's position and form."""
    window: Annotated[int, Field(ge=2, le=100)] = 4
    """The size of TextRank's co-occurrence window, in words."""
    order: Literal["ngram-tilda", "tilda-ngram"] = "ngram-tilda"
    """The order of the KL divergence's arguments."""
    min_count: PositiveInt | None = None
    """The minimum number of occurrences of a phrase: in its document or, for corpus terms and the KL methods, in the
    corpus. The KL methods' default is 4, or more in a large corpus."""
    epochs: PositiveInt = 5
    """The number of training epochs for the KL methods' embeddings."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """The random seed for training the KL methods' embeddings."""

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.min_words > self.max_words:
            raise ValueError(f"min_words can't be {self.min_words}: max_words is {self.max_words}.")
        if self.is_kl_method and self.max_words < 2:
            raise ValueError("The KL methods compare a phrase with its words, so max_words must be at least 2.")
        if unused_names := find_unused_settings(self.method) & self.model_fields_set:
            name = min(unused_names)
            methods = " and ".join(_METHODS_BY_SETTING[name])
            raise ValueError(f"{name} has no effect on {self.method}. It is for {methods}.")
        return self

    @property
    def is_kl_method(self) -> bool:
        """Whether `method` is one of the two that train embeddings."""
        return self.method in KL_METHODS
