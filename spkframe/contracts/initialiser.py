"""The initialiser's contract."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from spkframe.base.stored import Stored


class Initialiser(Stored, ABC):
    @abstractmethod
    def centres(self, frames: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Count × dimensions starting points for at least `count` frames."""
