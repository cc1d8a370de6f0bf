"""Bayes' rule."""

from dataclasses import dataclass

import numpy as np

from spkframe import Evidence, Scorer, log_odds, require


@dataclass
class Bayes(Scorer):
    """The posterior log odds of each speaker, a frame. `priors=frames` is the report's Eq. 35."""

    priors: str = "uniform"

    def __post_init__(self) -> None:
        require(self.priors in ("uniform", "frames"), "scorer.priors must be uniform or frames")

    def scores(self, evidence: Evidence) -> np.ndarray:
        log_priors = np.log(evidence.enrolled) if self.priors == "frames" else 0
        return log_odds(evidence.sums + log_priors) / evidence.lengths[:, None]
