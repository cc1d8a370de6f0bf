"""What a score must pass for a stated share of strangers to get in."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from spkframe.base.errors import require
from spkframe.base.stored import Stored
from spkframe.contracts.scorer import Evidence, Scorer
from spkframe.features.shard import Shard
from spkframe.scoring.gallery import Gallery

LOWEST_RATE, HIGHEST_RATE = 1e-4, 0.5


@dataclass(frozen=True)
class Thresholds(Stored, ABC):
    """A rule for thresholds, in the scorer's units. It is replaced whenever the speakers change.

    Given `evidence`, a threshold may be an array with one for each of its utterances. Without,
    it is the threshold of about two seconds of wide-band speech.
    """

    false_accept: float
    """The rate that is used unless another is asked for."""

    def objection(self, speakers: int) -> str | None:
        """Why it cannot keep its rate with this many speakers, and the remedy; None if it can."""
        return None

    @abstractmethod
    def to_identify(
        self, speakers: int, rate: float, evidence: Evidence | None = None
    ) -> float | np.ndarray:
        """What this share of strangers' best scores over all the speakers exceed."""

    @abstractmethod
    def to_verify(
        self, speakers: int, rate: float, evidence: Evidence | None = None
    ) -> float | np.ndarray:
        """What this share of impostors' scores against one claimed speaker exceed."""

    def after_enrolling(self, gallery: Gallery, scorer: Scorer, shard: Shard) -> "Thresholds":
        """The rule for a gallery that has just gained the shard, whose speakers are its columns."""
        return self

    def after_keeping(self, gallery: Gallery, scorer: Scorer, kept: np.ndarray) -> "Thresholds":
        """The rule for a gallery that has kept only the speakers who were at these places."""
        return self


@dataclass(frozen=True)
class ClosedSet(Stored):
    """In place of thresholds: why a model has none."""

    reason: str
    enough_speakers: int | None = None
    """If it had too few speakers, the number from which retraining would give it thresholds."""

    def objection(self, speakers: int) -> str:
        if self.enough_speakers and speakers >= self.enough_speakers:
            return "it was trained with too few speakers; retrain it on them all"
        return self.reason


NOT_ASKED_FOR = ClosedSet("it was trained with open_set.false_accept=null")


def check_rate(rate: float) -> float:
    require(
        LOWEST_RATE <= rate <= HIGHEST_RATE,
        f"the false_accept rate is a share from {LOWEST_RATE:g} to {HIGHEST_RATE:g}, "
        "such as 0.05 for 5%",
    )
    return rate
