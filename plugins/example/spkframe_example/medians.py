from dataclasses import dataclass

import numpy as np

from spkframe import Initialiser


@dataclass
class Medians(Initialiser):
    """The medians of equal slices of the frames along a random direction."""

    def centres(self, frames: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        order = np.argsort(frames @ rng.standard_normal(frames.shape[1]))
        return np.array([np.median(part, axis=0) for part in np.array_split(frames[order], count)])
