"""k-means from greedy k-means++ seeds."""

from dataclasses import dataclass

import numpy as np

from spkframe import Initialiser, lloyd, require, thinned


@dataclass
class Kmeans(Initialiser):
    """Most iterations run on a part of the frames; the last ones on all."""

    tol: float = 1e-3

    def __post_init__(self) -> None:
        require(self.tol >= 0, "init.tol must be 0 or more")

    def centres(self, frames: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        centres = plus_plus(thinned(frames, 8 * count + 512), count, rng)
        if len(frames) > 4 * (part := 32 * count + 4096):
            centres = lloyd(thinned(frames, part), centres, self.tol)
        return lloyd(frames, centres, self.tol)


def plus_plus(frames: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Of a few frames drawn by squared distance, each seed is the one that helps most."""
    norms, across = np.einsum("nd,nd->n", frames, frames), np.ascontiguousarray(-2 * frames.T)
    nearest = np.full(len(frames), np.inf, frames.dtype)
    seeds, candidates = [], rng.integers(len(frames), size=1)
    for draws in rng.random((count, 2 + int(np.log(count)))):
        distances = frames[candidates] @ across + norms + norms[candidates, None]
        distances = np.minimum(distances, nearest, out=distances)
        best = distances.sum(1).argmin()
        seeds.append(candidates[best])
        nearest = np.maximum(distances[best], 0)
        cumulative = nearest.cumsum()
        candidates = cumulative[:-1].searchsorted(draws * cumulative[-1])
    return frames[seeds].astype(float)
