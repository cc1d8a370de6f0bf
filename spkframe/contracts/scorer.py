"""The scorer's contract, and the evidence that it is handed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from spkframe.base.stored import Stored


@dataclass(frozen=True)
class Evidence:
    """What a model makes of some utterances. Its columns are the cohort, then the speakers."""

    sums: np.ndarray
    """Utterances × columns, from `Model.scores`."""
    lengths: np.ndarray
    """Frames in each utterance."""
    enrolled: np.ndarray
    """Frames that each column's voice was trained on."""
    cohort: int = 0
    """How many of the first columns are fixed, nameless voices to compare with."""
    norms: np.ndarray | None = None
    """Columns × any number: what `Scorer.norms` gave for each, if it gives any."""
    seconds: np.ndarray | None = None
    """Of speech in each utterance."""
    narrow: np.ndarray | None = None
    """Whether each utterance lacks the upper band, as a call does."""

    @property
    def means(self) -> np.ndarray:
        """Utterances × columns: the scores per frame."""
        return self.sums / self.lengths[:, None]


class Scorer(Stored, ABC):
    """Turns sums into scores that can be compared between speakers and with a threshold."""

    learns: ClassVar[bool] = False
    """Whether it needs `fit`, for which a quarter of the training data is held out."""
    needs_cohort: ClassVar[bool] = False
    """Whether it compares with a fixed cohort, and never with the other enrolled speakers."""

    @property
    def tied_to_speakers(self) -> bool:
        """Whether it holds only for the speakers that it was fitted on, who then cannot change."""
        return self.learns

    def fit(self, held_out: Evidence, speakers: np.ndarray) -> Scorer:
        """The scorer to use, given trials that the model was not trained on and who spoke them."""
        return self

    def norms(self, cohort_trials: Evidence) -> np.ndarray | None:
        """Columns × any number: what to keep of how each column scores the cohort's speech.

        Row i of the evidence is an utterance of the cohort's voice i. It is called at enrolment,
        if the scorer `needs_cohort`.
        """
        return None

    @abstractmethod
    def scores(self, evidence: Evidence) -> np.ndarray:
        """Utterances × columns; higher is likelier."""
