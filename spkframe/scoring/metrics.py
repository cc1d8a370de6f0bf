"""Accuracy, its interval, and the error rates of detection."""

from typing import NamedTuple

import numpy as np

RESAMPLES = 2000
Z = 1.96
TARGET_PRIOR = 0.01
"""Of the detection cost, with equal costs for a miss and a false accept."""
STRANGERS_LET_IN = 0.05
"""Where the detection rate is read."""


def accuracy_interval(
    right: np.ndarray, speakers: np.ndarray, repeats: int = 1
) -> tuple[float, float]:
    """95%, from resampling speakers, for trials that were each run `repeats` times.

    It is never narrower than Wilson's, since resampling sees no doubt in a perfect score.
    """
    _, speakers = np.unique(speakers, return_inverse=True)
    hits, trials = np.bincount(speakers, right), np.bincount(speakers)
    drawn = np.random.default_rng(0).integers(len(hits), size=(RESAMPLES, len(hits)))
    low, high = np.quantile(hits[drawn].sum(1) / trials[drawn].sum(1), [0.025, 0.975])
    share, n = right.mean(), len(right) / repeats
    centre = (share + Z**2 / (2 * n)) / (1 + Z**2 / n)
    reach = Z * np.sqrt(share * (1 - share) / n + Z**2 / (4 * n**2)) / (1 + Z**2 / n)
    return float(max(0, min(low, centre - reach))), float(min(1, max(high, centre + reach)))


class Tradeoff(NamedTuple):
    """Both error rates at every threshold, when each item is scored against each speaker."""

    miss: np.ndarray
    false_accept: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, truth: np.ndarray) -> "Tradeoff":
        order = np.argsort(scores, axis=None)
        is_target = (truth[:, None] == np.arange(scores.shape[1])).ravel()[order]
        ends = np.diff(scores.ravel()[order], append=np.inf) > 0  # no threshold parts equal scores
        miss, rejected = (np.cumsum(kind)[ends] / kind.sum() for kind in (is_target, ~is_target))
        return cls(np.append(0, miss), np.append(1, 1 - rejected))

    @property
    def eer(self) -> float:
        return float(self.miss[np.abs(self.miss - self.false_accept).argmin()])

    @property
    def min_dcf(self) -> float:
        """As a share of the cost of rejecting everyone."""
        return float((self.miss + self.false_accept * (1 - TARGET_PRIOR) / TARGET_PRIOR).min())


def detection_rate(scores: np.ndarray, truth: np.ndarray, strangers: np.ndarray) -> float:
    """Items accepted and rightly named, at the threshold that lets 5% of the strangers' in."""
    threshold = np.quantile(strangers.max(1), 1 - STRANGERS_LET_IN)
    return float(((scores.argmax(1) == truth) & (scores.max(1) > threshold)).mean())
