"""Mixtures adapted from a background mixture (Reynolds, Quatieri and Dunn 2000)."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from spkframe import Frames, Mixture, Model, Shard
from spkframe_plugins.models.alignment import added, by_speaker, by_utterance


@dataclass(frozen=True)
class Adapted(Model):
    """A speaker is their statistics under the background, so enrolment is exact addition.

    Weights and private kernels adapt; shared kernels stay the background's.
    """

    background: Mixture
    counts: np.ndarray
    moments: np.ndarray
    """Speakers × private kernels × terms."""
    relevance: float
    exact: bool

    @classmethod
    def of(cls, background: Mixture, frames: Frames, relevance: float, exact: bool) -> Self:
        stats = frames.total(partial(by_speaker, background.bank))
        return cls(background, stats.counts, stats.private, relevance, exact)

    @cached_property
    def mixture(self) -> Mixture:
        background, counts = self.background, self.counts
        trust = counts / (counts + self.relevance)
        shares = trust * counts / counts.sum(1, keepdims=True) + (1 - trust) * background.weights
        prior = self.relevance * background.kernels[background.shared :].expected
        kind, floor = background.kernels, background.variance_floor
        private = [kind.estimate(own + prior, floor) for own in self.moments if len(own)]
        return replace(
            background, kernels=kind.joined([kind[: background.shared], *private])
        ).with_counts(shares)

    @cached_property
    def _gains(self) -> tuple[np.ndarray, np.ndarray]:
        """What a count, and a private moment, add to each speaker's log-likelihood."""
        ours, theirs, split = self.mixture.bank, self.background.bank, self.background.shared
        by_moment = (
            ours.natural[split:].reshape(len(self.counts), -1) - theirs.natural[split:].ravel()
        )
        return (ours.log_weights - theirs.log_weights).T, by_moment.T

    @property
    def size(self) -> int:
        return self.mixture.size

    def scores(self, shard: Shard) -> np.ndarray:
        """Unless `exact`, EM's lower bound: a speaker costs one product an utterance."""
        if self.exact or not self.background.private:
            return self.mixture.scores(shard)
        by_count, by_moment = self._gains
        return np.vstack(
            [
                logs[:, None] + counts @ by_count + private.reshape(len(logs), -1) @ by_moment
                for logs, counts, _, private in by_utterance(self.background.bank, shard)
            ]
        )

    def log_likelihood(self, shard: Shard) -> float | None:
        return self.mixture.log_likelihood(shard)

    def marginal(self, view: np.ndarray) -> Model | None:
        return self.mixture.marginal(view)

    def kernel_use(self) -> np.ndarray:
        return self.mixture.weights

    def enrol(self, shard: Shard) -> Self:
        stats = by_speaker(self.background.bank, shard)
        counts = added(self.counts, stats.speakers, stats.counts)
        return replace(
            self, counts=counts, moments=added(self.moments, stats.speakers, stats.private)
        )

    def merged(self, source: int, target: int) -> Self:
        counts, moments = (
            added(table, np.array([target]), table[[source]])
            for table in (self.counts, self.moments)
        )
        return replace(self, counts=counts, moments=moments)

    def only(self, speakers: np.ndarray) -> Self:
        return replace(self, counts=self.counts[speakers], moments=self.moments[speakers])
