"""The one model behind GMM, PMN, SPNN and σPNN."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from spkframe.base.errors import require
from spkframe.base.text import counted
from spkframe.contracts.model import Diagnostic, Diagnostics, Model
from spkframe.features.frames import Frames
from spkframe.features.shard import Shard
from spkframe.numerics.clustering import cell_moments, lloyd
from spkframe.numerics.kernels import Kernels
from spkframe.numerics.statistics import Statistics, split_block
from spkframe.numerics.tiles import Bank
from spkframe.numerics.weights import floored_weights

EMPTY = 0.01
"""A kernel with fewer frames than this has nothing to be estimated from."""
ENROLMENT_ITERATIONS = 20


@dataclass(frozen=True)
class Mixture(Model):
    """Each speaker is a weighted sum of the shared kernels and of private ones."""

    diagnostics: ClassVar[Mapping[str, Diagnostic]] = {
        "delta_q": Diagnostic("ΔQ per frame", logarithmic=True, summed=True),
        "reseeded": Diagnostic(summed=True, unsettles=True),
    }

    kernels: Kernels
    """The shared kernels, then each speaker's private ones."""
    shared: int
    weights: np.ndarray
    """Speakers × (shared + private). A column is a kernel's place."""
    counts: np.ndarray
    """The frames behind each weight. With the kernels, these are the speakers' statistics."""
    weight_floor: float
    variance_floor: float

    @property
    def places(self) -> int:
        return self.weights.shape[1]

    @property
    def private(self) -> int:
        return self.places - self.shared

    @property
    def size(self) -> int:
        return self.kernels.size + self.weights.size - len(self.weights)

    @property
    def pools_speakers(self) -> bool:
        return bool(self.shared) or not self.kernels.independent

    @cached_property
    def natural(self) -> np.ndarray:
        return self.kernels.natural

    @cached_property
    def bank(self) -> Bank:
        return Bank(self.kernels.terms, self.natural, np.log(self.weights), self.shared)

    @property
    def training_weights(self) -> np.ndarray:
        """The weights that the E-step uses."""
        return self.weights

    @cached_property
    def training_bank(self) -> Bank:
        return replace(self.bank, log_weights=np.log(self.training_weights))

    def rows(self, block: range) -> np.ndarray:
        """The kernels that fill these places, in the order of `kernels`."""
        shared, private = split_block(block, self.shared)
        if block.stop <= self.shared:
            return np.arange(block.start, block.stop)
        firsts = self.shared + self.private * np.arange(len(self.weights))
        own = firsts[:, None] + np.arange(private.start, private.stop)
        return np.concatenate([np.arange(shared.start, shared.stop), own.ravel()])

    def scores(self, shard: Shard) -> np.ndarray:
        return shard.score(self.bank)

    def log_likelihood(self, shard: Shard) -> float | None:
        return shard.statistics(self.bank).objective

    def kernel_use(self) -> np.ndarray | None:
        return self.weights[:, : self.shared] if self.shared else None

    def marginal(self, view: np.ndarray) -> Self | None:
        kernels = self.kernels.marginal(view)
        return None if kernels is None else replace(self, kernels=kernels)

    def accumulate(self, shard: Shard) -> Statistics:
        return shard.statistics(self.training_bank)

    def block_statistics(self, frames: Frames) -> Callable[[Self, range], Statistics]:
        """An E-step for GEM that recomputes only the block that was last re-estimated."""
        from spkframe.mixtures.density_cache import DensityCache

        return DensityCache(frames)

    def weights_from(self, counts: np.ndarray) -> np.ndarray:
        return floored_weights(counts, self.weight_floor)

    def with_counts(self, counts: np.ndarray) -> Self:
        return replace(self, weights=self.weights_from(counts), counts=counts)

    def kernels_from(self, moments: np.ndarray, rows: np.ndarray) -> Kernels:
        """New kernels for these rows. One without frames stays as it is."""
        empty = moments[:, 0] < EMPTY
        if empty.any():
            moments = moments.copy()
            moments[empty] = EMPTY * self.kernels[rows[empty]].expected
        return self.kernels.estimate(moments, self.variance_floor)

    def reestimate(self, stats: Statistics, block: range | None = None) -> tuple[Self, Diagnostics]:
        """The M-step of every weight, and of the kernels in a block of places (default: all)."""
        rows, moments = self.rows(block or range(self.places)), stats.moments
        fresh, weights = self.kernels_from(moments, rows), self.weights_from(stats.counts)
        kernels = self.kernels.replacing(rows, fresh) if block else fresh
        updated = replace(self, kernels=kernels, weights=weights, counts=stats.counts)
        natural = fresh.natural
        change = natural - self.natural[rows]
        if block:
            natural, changed = self.natural.copy(), natural
            natural[rows] = changed
        vars(updated)["natural"] = natural  # or the cached property would work out every row again
        gain = (moments * change).sum() + (stats.counts * np.log(weights / self.weights)).sum()
        updated, reseeded = updated.reseeded(rows[moments[:, 0] < EMPTY])
        return updated, {"delta_q": gain / stats.counts.sum(), "reseeded": reseeded}

    def reseeded(self, empty: np.ndarray) -> tuple[Self, int]:
        """Put each empty kernel beside the busiest of its group, with half of its weight."""
        if not len(empty):
            return self, 0
        counts, seeds, donors = self.counts.copy(), [], []
        for row in empty:
            if row < self.shared:
                first, group = 0, counts[:, : self.shared]
            else:
                speaker = (row - self.shared) // self.private
                first = self.shared + speaker * self.private
                group = counts[speaker : speaker + 1, self.shared :]
            busiest = group.sum(0).argmax()
            if group[:, busiest].sum() > 4 and first + busiest not in empty:
                group[:, row - first] = group[:, busiest] = group[:, busiest] / 2
                seeds.append(row)
                donors.append(first + busiest)
        if not seeds:
            return self, 0
        kernels = self.kernels.replacing(np.array(seeds), self.kernels[np.array(donors)].nudged(1))
        return replace(self, kernels=kernels).with_counts(counts), len(seeds)

    def only(self, speakers: np.ndarray) -> Self:
        own = self.shared + self.private * speakers[:, None] + np.arange(self.private)
        kernels = self.kernels[np.concatenate([np.arange(self.shared), own.ravel()])]
        return replace(
            self, kernels=kernels, weights=self.weights[speakers], counts=self.counts[speakers]
        )

    def merged(self, source: int, target: int) -> Self:
        """Each private kernel of the source gives its statistics to the target's nearest."""
        require(
            self.kernels.independent or not self.private,
            "this model's speakers share one covariance, so it cannot merge two; retrain it",
        )
        counts, kernels = self.counts.copy(), self.kernels
        counts[target, : self.shared] += counts[source, : self.shared]
        if self.private:
            places = np.arange(self.shared, self.places)
            given, kept = (places + speaker * self.private for speaker in (source, target))
            arriving = counts[source, places, None] * kernels[given].expected
            fits = kernels[given].expected @ self.natural[kept].T
            nearest = (fits + np.log(self.weights[target, places])).argmax(1)
            moments = counts[target, places, None] * kernels[kept].expected
            np.add.at(moments, nearest, arriving)
            counts[target, places] = moments[:, 0]
            kernels = kernels.replacing(kept, self.kernels_from(moments, kept))
        return replace(self, kernels=kernels).with_counts(counts)

    def enrol(self, shard: Shard) -> Self:
        require(
            self.kernels.independent or not self.private,
            "this model's speakers share one covariance, so it cannot enrol; retrain it",
        )
        parts = {speaker: self.only(np.array([speaker])) for speaker in range(len(self.weights))}
        for speaker, own in shard.by_speaker():
            parts[speaker] = (parts.get(speaker) or self._newcomer(own))._refined(own)
        everyone = [parts[speaker] for speaker in range(len(parts))]
        private = [part.kernels[self.shared :] for part in everyone]
        return replace(
            self,
            kernels=self.kernels.joined([self.kernels[: self.shared], *private]),
            weights=np.vstack([part.weights for part in everyone]),
            counts=np.vstack([part.counts for part in everyone]),
        )

    def _newcomer(self, shard: Shard) -> Self:
        """A one-speaker start that has seen no frames."""
        kernels, frames = self.kernels[: self.shared], shard.values
        require(
            len(frames) >= self.private,
            f"{self.private} kernels need more than {counted(len(frames), 'frame')} of speech; "
            "add audio",
        )
        if self.private:
            spread = frames[np.linspace(0, len(frames) - 1, self.private).astype(int)]
            moments = cell_moments(frames, lloyd(frames, spread), kernels.terms)
            kernels = kernels.joined([kernels, self.kernels.estimate(moments, self.variance_floor)])
        even = np.full((1, self.places), 1 / self.places)
        return replace(self, kernels=kernels, weights=even).with_counts(np.zeros_like(even))

    def _refined(self, shard: Shard) -> Self:
        """EM on one speaker's new frames and stored statistics, with the shared kernels frozen."""
        rows = np.arange(self.shared, self.places)
        known = self.counts[0, rows, None] * self.kernels[rows].expected
        model = self
        for _ in range(ENROLMENT_ITERATIONS):
            stats = model.accumulate(shard)
            counts, kernels = self.counts + stats.counts, model.kernels
            if self.private:
                kernels = kernels.replacing(
                    rows, model.kernels_from(known + stats.private[0], rows)
                )
            model = replace(model, kernels=kernels).with_counts(counts)
        return model
