"""Linde, Buzo and Gray's codebook design."""

from dataclasses import dataclass

import numpy as np

from spkframe import DiagonalKernels, Initialiser, cell_moments, lloyd, require, thinned


@dataclass
class Lbg(Initialiser):
    """Splits the most distorted cells, at most doubling each time, so that any size is reached."""

    tol: float = 1e-3

    def __post_init__(self) -> None:
        require(self.tol >= 0, "init.tol must be 0 or more")

    def centres(self, frames: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        kind = DiagonalKernels.standard(frames.shape[1])
        centres = frames.mean(0, keepdims=True, dtype=float)
        while len(centres) < count:
            sample = thinned(frames, 128 * len(centres) + 1024)
            moments = cell_moments(sample, centres, kind.terms)
            variances = kind.estimate(moments, floor=0).variances
            worst = np.argsort(-moments[:, 0] * variances.sum(1))[: count - len(centres)]
            shift = 0.1 * np.sqrt(variances[worst]) * rng.standard_normal(variances[worst].shape)
            twins = centres[worst] + shift
            centres[worst] -= shift
            centres = lloyd(sample, np.vstack([centres, twins]), 5 * self.tol)
        return lloyd(frames, centres, self.tol)
