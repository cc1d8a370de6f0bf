"""The figures of a verification experiment, with intervals over its speakers."""

from functools import cached_property

import numpy as np

from spkframe.base.threads import threaded
from spkframe.scoring.metrics import Tradeoff, detection_cost

FIGURES = ("eer", "min_dcf", "act_dcf", "cllr", "min_cllr")
FEWEST_RESAMPLES, MOST_RESAMPLES = 200, 1000
RESAMPLED_TRIALS = 20_000_000
"""Trials × resamples: a longer list, whose intervals are narrow, is resampled less often."""


class ScoredTrials:
    """Log-likelihood ratios of target and impostor trials, judged at a prior of the target."""

    def __init__(self, llrs: np.ndarray, is_target: np.ndarray, prior: float) -> None:
        self.llrs, self.is_target, self.prior = llrs.astype(float), is_target, prior

    def figures(self, weights: np.ndarray | None = None) -> dict[str, float]:
        """Each of FIGURES. `weights` says how many times each trial counts."""
        weights = np.ones(len(self.llrs)) if weights is None else weights
        counts = np.bincount(self._cells, weights, 2 * (self._cells.max() // 2 + 1))
        impostors, targets = counts.reshape(-1, 2).T
        tradeoff, totals = Tradeoff.of_counts(targets, impostors), [targets.sum(), impostors.sum()]
        (miss, false_accept), bits = (self._losses @ weights).reshape(2, 2) / totals
        return {
            "eer": tradeoff.eer,
            "min_dcf": float(detection_cost(*tradeoff, self.prior).min()),
            "act_dcf": float(detection_cost(miss, false_accept, self.prior)),
            "cllr": float(bits.mean()),
            "min_cllr": tradeoff.min_cllr,
        }

    def resampled(self, speakers: np.ndarray) -> dict[str, np.ndarray]:
        """Each figure under many resamplings of `speakers`, which is trials × 2, for the sides.

        A target trial counts as often as its speaker is drawn, and an impostor trial as often as
        the pair of its speakers is. The draws depend on the list alone, so two systems share them.
        """
        numbers, sides = np.unique(speakers.T, return_inverse=True)
        count, (first, second) = len(numbers), sides.reshape(2, -1)
        second = np.where(first == second, count, second)

        def drawn_figures(seed: int) -> list[float]:
            rng = np.random.default_rng(seed)
            while True:
                drawn = np.append(np.bincount(rng.integers(count, size=count), None, count), 1.0)
                weights = drawn[first] * drawn[second]
                if 0 < weights @ self.is_target < weights.sum():
                    return list(self.figures(weights).values())

        resamples = np.clip(RESAMPLED_TRIALS // len(self.llrs), FEWEST_RESAMPLES, MOST_RESAMPLES)
        table = np.array(list(threaded(drawn_figures, range(resamples))))
        return dict(zip(FIGURES, table.T, strict=True))

    @cached_property
    def _cells(self) -> np.ndarray:
        """Twice each trial's rank, plus one for a target.

        Neighbouring scores of one kind of trial share a rank, which changes no figure.
        """
        ranks = np.unique(self.llrs, return_inverse=True)[1]
        shares = np.bincount(ranks, self.is_target) / np.bincount(ranks)
        merged = np.append(0, np.cumsum(shares[1:] != shares[:-1]))
        return 2 * merged[ranks] + self.is_target

    @cached_property
    def _losses(self) -> np.ndarray:
        """4 × trials: misses and false accepts at Bayes' threshold, then each kind's bits lost."""
        kinds = np.array([self.is_target, ~self.is_target])
        is_wrong = (self.llrs > np.log((1 - self.prior) / self.prior)) != self.is_target
        bits = np.logaddexp(0, np.where(self.is_target, -self.llrs, self.llrs)) / np.log(2)
        return np.vstack([kinds * is_wrong, kinds * bits])
