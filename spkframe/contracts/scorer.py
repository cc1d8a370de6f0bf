"""The scorer's contract, and the evidence that it is handed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from spkframe.base.stored import Stored


@dataclass(frozen=True)
class Evidence:
    """What a model makes of some utterances."""

    sums: np.ndarray
    """Utterances × speakers, from `Model.scores`."""
    lengths: np.ndarray
    """Frames in each utterance."""
    enrolled: np.ndarray
    """Frames that each speaker was trained on."""

    @property
    def means(self) -> np.ndarray:
        return self.sums / self.lengths[:, None]


class Scorer(Stored, ABC):
    """Turns sums into scores that can be compared between speakers and with a threshold."""

    learns: ClassVar[bool] = False
    """Whether it needs `fit`, which ties it to the speakers that it saw."""

    def fit(self, held_out: Evidence, speakers: np.ndarray) -> Scorer:
        """The scorer to use, given trials that the model was not trained on and who spoke them."""
        return self

    @abstractmethod
    def scores(self, evidence: Evidence) -> np.ndarray:
        """Utterances × speakers; higher is likelier."""
