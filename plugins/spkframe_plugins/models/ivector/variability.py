"""The total variability model: an utterance's means are the UBM's plus T w, with w ~ N(0, I).

Symmetric matrices are held as one triangle, in LAPACK's rectangular full packed order. That halves
the two products over kernels, and LAPACK factors and inverts them as they lie.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple, Self

import numpy as np

from spkframe import Diagnostics, Mixture, Model, Shard
from spkframe_plugins.models.ivector.statistics import AT_ONCE, baum_welch, pieces

EMPTY = 0.01
"""A kernel with fewer frames than this keeps its loadings."""


class Posteriors(NamedTuple):
    """Of the latent vectors w of some stretches of speech."""

    means: np.ndarray
    """Stretches × rank: the i-vectors."""
    gains: np.ndarray
    """By how much each stretch's log-likelihood exceeds that under the UBM alone."""
    factors: np.ndarray
    """Stretches × packed: Cholesky factors of the precisions."""


@dataclass(frozen=True)
class Accumulator:
    """The sums of an E-step. They add with `+`, over shards, threads or machines."""

    objective: float
    """The log-likelihood of the frames, with the UBM's alignment held fixed."""
    counts: np.ndarray
    """The frames of each kernel, and last the number of stretches."""
    second: np.ndarray
    """(Kernels + 1) × packed: Σ count × E[w wᵀ], for each entry of `counts`."""
    cross: np.ndarray
    """(Kernels × dimensions) × rank: Σ first-order statistics × E[w]ᵀ."""

    def __add__(self, other: Accumulator) -> Accumulator:
        return Accumulator(
            self.objective + other.objective,
            self.counts + other.counts,
            self.second + other.second,
            self.cross + other.cross,
        )


@dataclass(frozen=True)
class TotalVariability(Model):
    """The model of all speakers together, which `em` trains and which extracts i-vectors."""

    ubm: Mixture
    loadings: np.ndarray
    """T, as kernels × dimensions × rank, in units of each kernel's deviations."""
    piece: int
    """Frames in each of the stretches that it learns from."""

    @property
    def rank(self) -> int:
        return self.loadings.shape[2]

    @property
    def size(self) -> int:
        return self.ubm.size + self.loadings.size

    def scores(self, shard: Shard) -> np.ndarray:
        parts = baum_welch(self.ubm, shard, shard.spans)
        return np.concatenate([logs + self.posteriors(rows).gains for logs, rows in parts])[:, None]

    def ivectors(self, statistics: np.ndarray) -> np.ndarray:
        """Stretches × rank, from their Baum-Welch statistics."""
        firsts = range(0, len(statistics) or 1, AT_ONCE)
        return np.vstack([self.posteriors(statistics[at : at + AT_ONCE]).means for at in firsts])

    def posteriors(self, statistics: np.ndarray) -> Posteriors:
        """The precision is L = I + Σ N T'T over the kernels, and the mean is L⁻¹ T'F."""
        from scipy.linalg.lapack import spftrf, spftrs

        counts, first = np.split(statistics, [len(self.loadings)], axis=1)
        diagonal = np.flatnonzero(np.equal(*_packing(self.rank)))
        factors, linear = counts @ self._squares, first @ self.loadings.reshape(-1, self.rank)
        factors[:, diagonal] += 1
        means = np.empty_like(linear)
        for factor, side, mean in zip(factors, linear, means, strict=True):
            spftrf(self.rank, factor, overwrite_a=True)
            mean[:] = spftrs(self.rank, factor, side[:, None])[0][:, 0]
        half_log_determinants = np.log(factors[:, diagonal]).sum(1, dtype=float)
        gains = (linear * means).sum(1, dtype=float) / 2 - half_log_determinants
        return Posteriors(means, gains, factors)

    def accumulate(self, shard: Shard) -> Accumulator:
        statistics, _, log_likelihood = pieces(self.ubm, self.piece, shard)
        sums = self._accumulated(statistics[:AT_ONCE])
        for at in range(AT_ONCE, len(statistics), AT_ONCE):
            sums += self._accumulated(statistics[at : at + AT_ONCE])
        return replace(sums, objective=sums.objective + log_likelihood)

    def reestimate(self, sums: Accumulator) -> tuple[Self, Diagnostics]:
        """Each kernel's T is its cross sums over its second moments.

        The covariance of w is then folded into T, so that the prior is N(0, I) again. This step of
        minimum divergence never lowers the likelihood, and saves most of the iterations.
        """
        from scipy.linalg.lapack import dpftrf, dpftrs, dtfttr

        loadings, cross = self.loadings.astype(float), sums.cross.reshape(self.loadings.shape)
        for kernel in np.flatnonzero(sums.counts[:-1] >= EMPTY):
            factor, _ = dpftrf(self.rank, sums.second[kernel])
            loadings[kernel] = dpftrs(self.rank, factor, cross[kernel].T)[0].T
        root, _ = dtfttr(self.rank, dpftrf(self.rank, sums.second[-1] / sums.counts[-1])[0])
        return replace(self, loadings=(loadings @ np.triu(root).T).astype(np.float32)), {}

    def _accumulated(self, statistics: np.ndarray) -> Accumulator:
        from scipy.linalg.lapack import spftri, ssfrk

        means, gains, moments = self.posteriors(statistics)
        for moment, mean in zip(moments, means, strict=True):  # each becomes L⁻¹ + E[w] E[w]ᵀ
            spftri(self.rank, moment, overwrite_a=True)
            ssfrk(self.rank, 1, 1, mean[:, None], 1, moment, overwrite_c=True)
        counts, first = np.split(statistics, [len(self.loadings)], axis=1)
        counts = np.hstack([counts, np.ones_like(counts[:, :1])])
        second, cross = (counts.T @ moments).astype(float), (first.T @ means).astype(float)
        return Accumulator(gains.sum(), counts.sum(0, dtype=float), second, cross)

    @cached_property
    def _squares(self) -> np.ndarray:
        """Kernels × packed: each kernel's T'T."""
        rows, columns = _packing(self.rank)
        places = rows * self.rank + columns
        return np.stack([(own.T @ own).take(places) for own in self.loadings])


@cache
def _packing(rank: int) -> tuple[np.ndarray, np.ndarray]:
    """The row and the column of each entry of a packed matrix."""
    from scipy.linalg.lapack import dtrttf

    places, _ = dtrttf(np.arange(rank * rank, dtype=float).reshape(rank, rank))
    return np.divmod(places.astype(int), rank)
