"""From scores to log-likelihood ratios, allowing for the length of the speech."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spkframe.base.errors import require
from spkframe.base.stored import Stored

LEAST_SLOPE = 1e-3
"""Of the log-likelihood ratio, per deviation of the scores: a higher score never counts less."""


@dataclass(frozen=True)
class LlrCalibration(Stored):
    """A line for the shortest speech that it was learnt on, and one for the longest.

    Between them the lines are mixed by the logarithm of the length. Longer speech gets the last
    line, and shorter speech the first, with its evidence shrunk in proportion.
    """

    seconds: np.ndarray
    """The two lengths of speech."""
    slopes: np.ndarray
    offsets: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray, is_target: np.ndarray, seconds: np.ndarray) -> Self:
        """By logistic regression at even odds, from trials of speakers that the model never met.

        Each argument has a value for each trial, or is broadcast to that.
        """
        from scipy.optimize import minimize
        from scipy.special import expit

        scores, is_target, seconds = map(np.ravel, np.broadcast_arrays(scores, is_target, seconds))
        require(
            is_target.any() and not is_target.all(),
            "a calibration takes both target and impostor trials; add speech to the background",
        )
        ends = np.quantile(seconds, [0.02, 0.98]) * [1, 1.001]
        mean, deviation = scores.mean(dtype=float), scores.std(dtype=float) or 1.0
        mix, deviates = _mix(seconds, ends), (scores - mean) / deviation
        inputs = np.column_stack([deviates, mix[:, 1] * deviates, mix])
        counts = np.where(is_target, is_target.sum(), (~is_target).sum())
        # Platt's labels allow for one error more than was seen, so a clean split stays finite.
        labels = np.where(is_target, counts + 1, 1) / (counts + 2)

        def cost(lines: np.ndarray) -> tuple[float, np.ndarray]:
            llrs = inputs @ lines
            losses = np.logaddexp(0, llrs) - labels * llrs
            return (losses / counts).sum(), ((expit(llrs) - labels) / counts) @ inputs

        # The second slope is the first and a rise, since more speech never says less.
        bounds = [(LEAST_SLOPE, None), (0, None), (None, None), (None, None)]
        lines = minimize(cost, [1, 0, 0, 0], jac=True, bounds=bounds, tol=1e-12).x
        slopes = np.cumsum(lines[:2]) / deviation
        return cls(ends, slopes, lines[2:] - slopes * mean)

    def llr(self, scores: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """Natural log-likelihood ratios of utterances × speakers, or of a score per utterance."""
        mix = _mix(seconds, self.seconds) * np.minimum(seconds / self.seconds[0], 1)[:, None]
        return (scores.T * (mix @ self.slopes) + mix @ self.offsets).T


def _mix(seconds: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Utterances × 2: the shares of the line for short speech, and of that for long."""
    longness = np.interp(np.log(np.maximum(seconds, ends[0])), np.log(ends), [0, 1])
    return np.column_stack([1 - longness, longness])
