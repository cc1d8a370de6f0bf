"""No normalisation."""

from dataclasses import dataclass

import numpy as np

from spkframe import Evidence, Scorer


@dataclass
class Raw(Scorer):
    """The model's own scores per frame, for a model whose scores are cosines or ratios already."""

    def scores(self, evidence: Evidence) -> np.ndarray:
        return evidence.means
