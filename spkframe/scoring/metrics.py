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
    """Both error rates at every threshold, from accepting every trial to accepting none."""

    miss: np.ndarray
    false_accept: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, truth: np.ndarray) -> "Tradeoff":
        """From utterances × speakers, and the column of each utterance's own speaker."""
        is_target = truth[:, None] == np.arange(scores.shape[1])
        return cls.of_trials(scores.ravel(), is_target.ravel())

    @classmethod
    def of_trials(cls, scores: np.ndarray, is_target: np.ndarray) -> "Tradeoff":
        ranks = np.unique(scores, return_inverse=True)[1]  # no threshold parts equal scores
        return cls.of_counts(np.bincount(ranks, is_target), np.bincount(ranks, ~is_target))

    @classmethod
    def of_counts(cls, targets: np.ndarray, impostors: np.ndarray) -> "Tradeoff":
        """From how many trials of each kind have each score, from the lowest score up."""
        missed, rejected = (np.append(0, np.cumsum(counts)) for counts in (targets, impostors))
        return cls(missed / missed[-1], 1 - rejected / rejected[-1])

    @property
    def eer(self) -> float:
        """The equal error rate, interpolated between the thresholds on either side of it."""
        return float(np.interp(0, self.miss - self.false_accept, self.miss))

    @property
    def min_dcf(self) -> float:
        """The least detection cost at the usual prior."""
        return float(detection_cost(self.miss, self.false_accept, TARGET_PRIOR).min())

    @property
    def min_cllr(self) -> float:
        """The Cllr, in bits, of the best calibration that keeps the scores in their order."""
        from scipy.optimize import isotonic_regression
        from scipy.special import entr

        targets = np.diff(self.miss)
        trials = targets - np.diff(self.false_accept)
        targets, trials = targets[trials > 0], trials[trials > 0]
        posteriors = isotonic_regression(targets / trials, weights=trials).x.clip(0, 1)
        return float(trials @ (entr(posteriors) + entr(1 - posteriors)) / np.log(4))


def detection_cost(miss: np.ndarray, false_accept: np.ndarray, prior: float) -> np.ndarray:
    """The DCF of these error rates, as a share of the cost of deciding by the prior alone."""
    return (prior * miss + (1 - prior) * false_accept) / min(prior, 1 - prior)


def detection_rate(scores: np.ndarray, truth: np.ndarray, strangers: np.ndarray) -> float:
    """Items accepted and rightly named, at the threshold that lets 5% of the strangers' in."""
    threshold = np.quantile(strangers.max(1), 1 - STRANGERS_LET_IN)
    return float(((scores.argmax(1) == truth) & (scores.max(1) > threshold)).mean())
