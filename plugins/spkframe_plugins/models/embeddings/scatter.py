"""How vectors vary within and between speakers, estimated so that little data is enough."""

from dataclasses import dataclass
from typing import Self

import numpy as np

BLOCK = 8192
"""Vectors that are converted to float64 at once."""


@dataclass(frozen=True)
class Scatter:
    """The sufficient statistics of labelled vectors."""

    counts: np.ndarray
    """Vectors of each speaker."""
    means: np.ndarray
    """Speakers × dimensions."""
    residuals: np.ndarray
    """Dimensions × dimensions: the summed outer products of vectors less their speaker's mean."""

    @classmethod
    def of(cls, vectors: np.ndarray, speakers: np.ndarray) -> Self:
        """From vectors × dimensions, and any label for each."""
        _, rows, counts = np.unique(speakers, return_inverse=True, return_counts=True)
        grouped = vectors[np.argsort(rows, kind="stable")]
        means = np.add.reduceat(grouped, np.cumsum(counts) - counts, dtype=float) / counts[:, None]
        residuals = np.zeros((vectors.shape[1],) * 2)
        for at in range(0, len(vectors), BLOCK):
            offsets = vectors[at : at + BLOCK] - means[rows[at : at + BLOCK]]
            residuals += offsets.T @ offsets
        return cls(counts, means, residuals)

    def centre(self) -> np.ndarray:
        """The mean of the speakers' means, drawn towards the origin as far as it may be chance.

        This is James and Stein's estimator. The plain mean of two speakers would make them
        opposites, and that of one would leave nothing of them.
        """
        mean, speakers = self.means.mean(0), len(self.means)
        if speakers == 1 or not mean.any():
            return np.zeros_like(mean)
        return mean * max(0, 1 - self.means.var(0, ddof=1).sum() / speakers / (mean @ mean))

    def within(self, shrinkage: float) -> np.ndarray:
        """The covariance within a speaker, at least `shrinkage` of the way to a sphere.

        If no speaker shows any variation, it is a sphere of half the variance between them.
        """
        spread = self.means.var(0).mean()
        if np.trace(self.residuals) <= 1e-12 * self.counts.sum() * np.square(self.means).mean():
            return np.eye(len(self.residuals)) * (spread / 2 or 1)
        freedom = self.counts.sum() - len(self.counts)
        return shrunk(self.residuals / freedom, freedom, shrinkage)

    def between(self, within: np.ndarray, shrinkage: float) -> np.ndarray:
        """The covariance of speakers' true means: that of their sample means, less their error.

        It can have negative eigenvalues. One speaker shows none, and `within` stands in.
        """
        if len(self.means) == 1:
            return within
        offsets, freedom = self.means - self.means.mean(0), len(self.means) - 1
        observed = shrunk(offsets.T @ offsets / freedom, freedom, shrinkage)
        return observed - within * np.mean(1 / self.counts)


def language_moments(vectors: np.ndarray, languages: np.ndarray | None) -> np.ndarray | float:
    """The second moment, about the origin, of the mean of each vector's language; 0 if unknown."""
    if languages is None:
        return 0.0
    found = Scatter.of(vectors, languages)
    return found.means.T * found.counts @ found.means / len(vectors)


def shrunk(covariance: np.ndarray, freedom: int, least: float) -> np.ndarray:
    """A sample covariance mixed with a sphere of the same trace, more so the less data it had.

    The sphere's share is the oracle approximating shrinkage of Chen, Wiesel, Eldar and Hero (2010),
    in its form for many dimensions, or `least` if that is more.
    """
    dims, trace, squares = len(covariance), np.trace(covariance), np.square(covariance).sum()
    wanted, most = squares + trace**2, (freedom + 1) * (squares - trace**2 / dims)
    share = max(least, wanted / most) if wanted < most else 1.0
    return (1 - share) * covariance + share * trace / dims * np.eye(dims)
