"""The `selection` entry of a model's corrkg.json. All field names here are stored keys."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from corrkg_jax.freqfs import VoteThresholds
from corrkg_jax.ranking.features import FEATURE_FUNCTIONS
from corrkg_jax.ranking.settings import MAX_BEAM_COUNT


@dataclass(frozen=True)
class LogisticModel:
    """A logistic regression for the probability that a candidate is a gold phrase.

    Attributes:
        weights: By the keys of `FEATURE_FUNCTIONS` that it uses.
        cut: The probability threshold.
        relative: Whether `cut` is a fraction of the highest probability in the document. All probabilities are low
            in a short or out-of-domain text.
    """

    weights: dict[str, float]
    cut: float
    relative: bool = False

    def __post_init__(self) -> None:
        if unknown_keys := [key for key in self.weights if key not in FEATURE_FUNCTIONS]:
            raise ValueError(
                f"Its ranking uses the feature {unknown_keys[0]}, which this release lacks. Upgrade corrkg-jax."
            )
        if not self.weights:
            raise ValueError("Its ranking has no weights.")


@dataclass(frozen=True)
class LogisticModels:
    """One regression for present phrases and one for absent phrases, as `corrkg calibrate` fits them."""

    present: LogisticModel
    absent: LogisticModel

    def get_model(self, is_present: bool) -> LogisticModel:
        return self.present if is_present else self.absent


_UNCALIBRATED_HEAD_MODELS = LogisticModels(
    present=LogisticModel({"head_odds": 1}, cut=0.3, relative=True),
    absent=LogisticModel({"constant": -6, "vote_share": 3, "keyword_odds": 0.5}, cut=0.1),
)


@dataclass(frozen=True)
class HeadRankerConfig:
    """The rankers of a model with a span head. The defaults are for an uncalibrated model.

    Attributes:
        beams: The default beam width.
        searched: The regressions used with beam search.
        unsearched: The regressions used without it, when there are no votes.
    """

    beams: Annotated[int, Field(ge=0, le=MAX_BEAM_COUNT)] = 5
    searched: LogisticModels = _UNCALIBRATED_HEAD_MODELS
    unsearched: LogisticModels = _UNCALIBRATED_HEAD_MODELS


@dataclass(frozen=True)
class RankerConfig(VoteThresholds):
    """A model's vote thresholds and its fitted rankers.

    Attributes:
        ranking: Regressions over the votes of `beams` beams, which replace the vote thresholds.
        head: Used instead of the other fields when the span head ranks.
    """

    ranking: LogisticModels | None = None
    head: HeadRankerConfig = HeadRankerConfig()
