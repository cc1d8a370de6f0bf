"""Frames drawn at random."""

from dataclasses import dataclass

import numpy as np

from spkframe import Initialiser


@dataclass
class Random(Initialiser):
    """Training frames, drawn without replacement."""

    def centres(self, frames: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        return frames[rng.choice(len(frames), count, replace=False)].astype(float)
