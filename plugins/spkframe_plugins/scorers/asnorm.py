"""Adaptive symmetric normalisation (AS-norm) on a fixed cohort."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from spkframe import Evidence, Scorer, require

FEWEST_VOICES = 3
"""A voice of the cohort is normed on the others, and a deviation takes two scores."""
LEAST_DEVIATION = 1e-9


@dataclass
class Asnorm(Scorer):
    """The mean of a score's two deviates: among the test's cohort scores, and the speaker's.

    Each side is compared with the `top` voices of the cohort that score highest with it. No score
    depends on who else is enrolled.
    """

    needs_cohort: ClassVar[bool] = True

    top: int = 200

    def __post_init__(self) -> None:
        require(self.top >= 2, "scorer.top must be 2 or more")

    def norms(self, cohort_trials: Evidence) -> np.ndarray:
        """Columns × 2: the mean and deviation of each column's top scores of the cohort."""
        scores, voices = _over_the_cohort(cohort_trials).T.copy(), np.arange(cohort_trials.cohort)
        scores[voices, voices] = -np.inf  # a voice is no impostor of itself
        return np.column_stack(_top_moments(scores, min(self.top, len(voices) - 1)))

    def scores(self, evidence: Evidence) -> np.ndarray:
        scores, cohort = _over_the_cohort(evidence), evidence.cohort
        assert evidence.norms is not None
        mean, deviation = _top_moments(scores[:, :cohort], min(self.top, cohort - 1))
        by_test = (scores - mean[:, None]) / deviation[:, None]
        by_speaker = (scores - evidence.norms[:, 0]) / evidence.norms[:, 1]
        return (by_test + by_speaker) / 2


def _over_the_cohort(evidence: Evidence) -> np.ndarray:
    """Utterances × columns: scores per frame, less each utterance's mean over the cohort.

    A log-likelihood says far more about the utterance than about the speaker. Unless that is
    taken off, a speaker's top scores are merely those of the likeliest utterances.
    """
    require(
        evidence.cohort >= FEWEST_VOICES,
        f"scorer=asnorm needs a cohort of {FEWEST_VOICES} other voices or more; "
        "give data.background, or use scorer=tnorm",
    )
    means = evidence.means
    return means - means[:, : evidence.cohort].mean(1, keepdims=True)


def _top_moments(scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the standard deviation of the `count` highest scores of each row."""
    top = np.partition(scores, -count, axis=1)[:, -count:]
    return top.mean(1), np.maximum(top.std(1), LEAST_DEVIATION)
