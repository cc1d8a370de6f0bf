"""The one clustering of embeddings by voice: of a recording's windows, of files, and of names.

How alike one voice's embeddings are varies with the room and the microphone, by as much as
different voices differ. So every threshold here is a share of the cosines in the data at hand.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from spkframe.numerics.linkage import link, nearest, renumbered, sums_by, unit

SAME_CENTRE = 0.68
"""The cosine between two clusters' true centres above which they are one voice."""
RECORDINGS_SHARE = 0.54
"""Of the usual cosine between a recording and its nearest: the threshold for recordings."""
NEAREST_COSINES = 0.65, 0.85
"""The range that is believed. Below it, voices mostly come once; above it, files are copies."""
SAMPLED = 1000
PRIOR_PAIRS = 10
"""A cluster's cohesion is drawn towards that of all, as if by this many pairs of embeddings."""


@dataclass(frozen=True)
class Clusters:
    """Embeddings in numbered clusters, none of which is empty."""

    vectors: np.ndarray
    """Embeddings × dimensions, of unit length."""
    weights: np.ndarray
    labels: np.ndarray

    @cached_property
    def totals(self) -> np.ndarray:
        """Each cluster's weight."""
        return sums_by(self.labels, self.weights)

    @cached_property
    def means(self) -> np.ndarray:
        """Clusters × dimensions. A dot product with one is the mean cosine with its members."""
        return sums_by(self.labels, self.vectors * self.weights[:, None]) / self.totals[:, None]

    @cached_property
    def cohesion(self) -> np.ndarray:
        """Each cluster's mean cosine between two different members."""
        selves = sums_by(self.labels, self.weights**2)
        pairs = self.totals**2 - selves
        cosines = self.totals**2 * np.square(self.means).sum(1) - selves
        overall = (cosines.sum() + 1e-3) / (pairs.sum() + 1e-3)
        prior = PRIOR_PAIRS * np.square(self.weights).mean()
        return (cosines + prior * overall) / (pairs + prior)

    def fits(self) -> tuple[np.ndarray, np.ndarray]:
        """Each embedding's mean cosine with the others of its cluster, and their weight."""
        totals = self.totals[self.labels]
        cosines = totals * np.vecdot(self.vectors, self.means[self.labels]) - self.weights
        return cosines / np.maximum(totals - self.weights, 1e-9), totals - self.weights

    def relabelled(self, labels: np.ndarray) -> Self:
        return type(self)(self.vectors, self.weights, renumbered(labels))

    def reassigned(self, kept: np.ndarray) -> Self:
        """With each embedding in the nearest of the clusters that are `kept`."""
        return self.relabelled(nearest(self.vectors, unit(self.means[kept]))[0])

    def joined(
        self, count: int | None = None, believed: tuple[float, float] = (0.05, 1)
    ) -> np.ndarray:
        """A label for each cluster, shared by those that are one voice; or `count` labels.

        Noise lowers a mean cosine, between clusters as within them. Dividing the one by the other
        removes it: Spearman's correction for attenuation. `believed` is the range of cohesions.
        """
        centres = self.means / np.sqrt(self.cohesion.clip(*believed))[:, None]
        return link(centres, self.totals, -np.inf if count else SAME_CENTRE, count or 1)


def by_voice(
    vectors: np.ndarray,
    weights: np.ndarray,
    threshold: float,
    least: float = 0,
    count: int | None = None,
) -> Clusters:
    """Link embeddings down to a mean cosine of `threshold`, and then mend the clusters.

    A cluster that weighs under `least` is shared among the others. Given `count`, there are that
    many clusters, unless there are fewer different embeddings.
    """
    found = Clusters(vectors, weights, link(vectors, weights, threshold))
    # Asked for more voices than the threshold found, cut the tree ever lower.
    while count and np.sum(found.totals >= least) < count and len(found.totals) < len(vectors):
        fewest = max(count, len(found.totals) * 5 // 4 + 1)
        found, least = found.relabelled(link(vectors, weights, -np.inf, fewest)), 0.9 * least
    for _ in range(2):
        ranked = np.sort(found.totals)[::-1][: count or 1]
        found = found.reassigned(found.totals >= min(least, ranked[-1]))
        found = found.relabelled(found.joined(count)[found.labels])
    return found


def threshold_for_recordings(vectors: np.ndarray) -> float:
    """The mean cosine down to which whole recordings, of one embedding each, are one voice."""
    sample = np.arange(0, len(vectors), -(-len(vectors) // SAMPLED))
    _, cosines = nearest(vectors[sample], vectors, sample)
    return RECORDINGS_SHARE * float(np.clip(np.sort(cosines)[len(cosines) // 2], *NEAREST_COSINES))
