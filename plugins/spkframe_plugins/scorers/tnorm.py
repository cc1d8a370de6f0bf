"""Test normalisation."""

from dataclasses import dataclass

import numpy as np

from spkframe import Evidence, Scorer


@dataclass
class Tnorm(Scorer):
    """How many deviations a speaker's score lies above the mean of all speakers' scores."""

    def scores(self, evidence: Evidence) -> np.ndarray:
        offsets = evidence.means - evidence.means.mean(1, keepdims=True)
        return offsets / (offsets.std(1, keepdims=True) + 1e-12)
