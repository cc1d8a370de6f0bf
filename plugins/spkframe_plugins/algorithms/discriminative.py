"""Discriminative training of mixtures from their maximum-likelihood fit.

A criterion gives its slope by each speaker's score of each segment. Segments count towards the
speakers where it is positive and against those where it is negative, and the extended Baum-Welch
update moves each kernel by the difference.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from spkframe import Algorithm, Mixture, Shard, Statistics, Step, Task, optimise, require
from spkframe_plugins.algorithms.em import Em

LEAST_SLOPE = 1e-3
MOST_RETREATS = 8


@dataclass
class Discriminative(Algorithm[Mixture]):
    """Whole utterances are nearly all recognised already, so it learns from short segments."""

    requires: ClassVar[set[str]] = {"statistics", "mixture"}
    capabilities: ClassVar[set[str]] = {"shards"}

    max_iter: int = 25
    segment: int = 30
    sharpness: float = 10.0
    """Multiplies a segment's mean log-likelihoods."""
    damping: float = 2.0
    """How many times its contrary frames a kernel's present estimate is worth."""
    prior_frames: float = 10.0

    def __post_init__(self) -> None:
        super().__post_init__()
        for key in ("segment", "sharpness", "damping", "prior_frames"):
            require(getattr(self, key) > 0, f"algo.{key} must be above 0")

    @abstractmethod
    def criterion(self, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The value and slope of each segment's lead over its rivals' log-sum-exp."""

    def start(self, task: Task) -> Mixture:
        require(len(task.frames.names) > 1, "discriminative training needs two speakers or more")
        return optimise(Em(), task, task.family.start(task)).model

    def steps(self, task: Task, model: Mixture, state: Any = None) -> Iterator[Step]:
        segments, caution = task.frames.select(task.frames.spans.cut(self.segment)), state or 1.0

        def measure(candidate: Mixture) -> tuple[float, Statistics, Statistics]:
            values, towards, against = zip(
                *segments.map(partial(self._statistics, candidate)), strict=True
            )
            return (
                sum(values) / len(segments.lengths),
                sum(towards[1:], towards[0]),
                sum(against[1:], against[0]),
            )

        objective, *stats = measure(model)
        while True:
            yield Step(model, objective, state=caution)
            for _ in range(MOST_RETREATS):
                candidate = self._update(model, caution, *stats)
                reached, *fresh = measure(candidate)
                if reached > objective:
                    model, objective, stats = candidate, reached, fresh
                    break
                caution *= 2

    def _statistics(self, model: Mixture, shard: Shard) -> tuple[float, Statistics, Statistics]:
        scores = self.sharpness * model.scores(shard) / shard.lengths[:, None]
        truth = np.arange(scores.shape[1]) == shard.speakers[:, None]
        rivals = np.where(truth, -np.inf, scores)
        together = np.logaddexp.reduce(rivals, axis=1)
        values, slopes = self.criterion(scores[truth] - together)
        slopes = slopes[:, None] * (truth - np.exp(rivals - together[:, None]))
        return values.sum(), _weighted(model, shard, slopes), _weighted(model, shard, -slopes)

    def _update(
        self, model: Mixture, caution: float, towards: Statistics, against: Statistics
    ) -> Mixture:
        inertia = caution * (self.damping * against.moments[:, :1] + self.prior_frames)
        inertia = np.maximum(inertia, 1.5 * against.moments[:, :1] - towards.moments[:, :1])
        moments = towards.moments - against.moments + inertia * model.kernels.expected
        prior = self.prior_frames / model.places
        ratio = (towards.counts + prior) / (against.counts + prior)
        counts = model.weights * ratio ** (1 / (caution * self.damping))
        counts *= (model.counts.sum(1) / counts.sum(1))[:, None]
        return replace(
            model, kernels=model.kernels.estimate(moments, model.variance_floor)
        ).with_counts(counts)


def _weighted(model: Mixture, shard: Shard, weights: np.ndarray) -> Statistics:
    """Of each segment under each speaker's mixture, where its weight is worth the work."""
    chosen = weights > LEAST_SLOPE
    chosen[0, -1] = True  # so that every speaker has a row
    speakers, rows = np.nonzero(chosen.T)
    lengths, starts = shard.lengths[rows], shard.starts[rows]
    runs = np.column_stack([starts, starts + lengths, speakers, speakers])
    by_frame = np.maximum(weights[rows, speakers], 0).repeat(lengths)
    _, *sums = shard.tiles.accumulate(shard.values, runs, model.bank, by_frame)
    return Statistics(0.0, np.arange(weights.shape[1]), *sums)


@dataclass
class Mmi(Discriminative):
    """Maximum mutual information: the mean log posterior of the right speaker."""

    def criterion(self, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return -np.logaddexp(0, -margins), _sigmoid(-margins)


@dataclass
class Mce(Discriminative):
    """Minimum classification error: a sigmoid of the margin counts the errors smoothly."""

    slope: float = 0.25
    """Of that sigmoid. A steep one gives up on the speakers who are far behind."""

    def criterion(self, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        errors = _sigmoid(-self.slope * margins)
        return -errors, 4 * errors * (1 - errors)  # the slope, scaled to peak at 1


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(x / 2)) / 2
