"""Kernels: the densities that mixtures are made of."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np

from spkframe.base.stored import Stored, field_values

LOG_2PI = np.log(2 * np.pi)
NUDGE = 0.2
"""Standard deviations by which each half of a split kernel moves."""


class Kernels(Stored, ABC):
    """Densities whose logarithms are linear in terms of the frame, in arrays with a row each.

    Their moments, kernels × terms, are the terms summed with the responsibilities as weights.
    """

    independent: ClassVar[bool] = True
    """Whether one kernel can be re-estimated without the others."""

    @classmethod
    def standard(cls, dims: int) -> Self:
        """One kernel that fits standardised frames. Each kind in `model.covariance` defines it."""
        raise NotImplementedError

    @property
    @abstractmethod
    def terms(self) -> np.ndarray:
        """Terms × 2: pairs of entries of [1, x] to multiply, beginning with `linear_terms`."""

    @abstractmethod
    def estimate(self, moments: np.ndarray, floor: float) -> Self:
        """The likeliest kernels of this kind for these moments, among those above the floor."""

    @property
    @abstractmethod
    def natural(self) -> np.ndarray:
        """Kernels × terms: the coefficients of the log-densities."""

    @property
    @abstractmethod
    def expected(self) -> np.ndarray:
        """Kernels × terms: the mean moments of one frame drawn from each."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of free parameters."""

    @abstractmethod
    def nudged(self, direction: int) -> Self:
        """These kernels, moved a little one way (+1) or the other (−1): the halves of a split."""

    def marginal(self, view: np.ndarray) -> Kernels | None:
        """The densities of `frames @ view`, if they are kernels too."""
        return None

    def __len__(self) -> int:
        return len(next(iter(field_values(self).values())))

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(array[rows] for array in field_values(self).values()))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*(field_values(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def replacing(self, rows: np.ndarray, others: Self) -> Self:
        """These kernels, with `others` in place of those at `rows`."""
        arrays = {name: array.copy() for name, array in field_values(self).items()}
        for name, array in field_values(others).items():
            arrays[name][rows] = array
        return type(self)(**arrays)


@cache
def linear_terms(dims: int) -> np.ndarray:
    """The terms 1 and x, as pairs of entries of [1, x]."""
    return np.array([(0, entry) for entry in range(dims + 1)])


@cache
def _diagonal_terms(dims: int) -> np.ndarray:
    return np.vstack([linear_terms(dims), [(entry, entry) for entry in range(1, dims + 1)]])


@dataclass(frozen=True)
class DiagonalKernels(Kernels):
    """Gaussians, with means and variances of kernels × dimensions."""

    means: np.ndarray
    variances: np.ndarray

    @classmethod
    def standard(cls, dims: int) -> Self:
        return cls(np.zeros((1, dims)), np.ones((1, dims)))

    @property
    def terms(self) -> np.ndarray:
        return _diagonal_terms(self.dims)

    def estimate(self, moments: np.ndarray, floor: float) -> Self:
        """Li, Gong and Haton 1995, Eqs. 42 and 76."""
        means = moments[:, 1 : 1 + self.dims] / moments[:, :1]
        variances = moments[:, 1 + self.dims :] / moments[:, :1] - means**2
        return type(self)(means, np.maximum(variances, floor))

    @property
    def dims(self) -> int:
        return self.means.shape[1]

    @property
    def natural(self) -> np.ndarray:
        linear = self.means / self.variances
        constant = (linear * self.means + np.log(self.variances)).sum(1) + self.dims * LOG_2PI
        return np.concatenate([-0.5 * constant[:, None], linear, -0.5 / self.variances], axis=1)

    @property
    def expected(self) -> np.ndarray:
        return np.column_stack([np.ones(len(self)), self.means, self.variances + self.means**2])

    @property
    def size(self) -> int:
        return 2 * self.means.size

    def nudged(self, direction: int) -> Self:
        return replace(self, means=self.means + direction * NUDGE * np.sqrt(self.variances))

    def marginal(self, view: np.ndarray) -> FullKernels:
        return FullKernels(self.means @ view, view.T * self.variances[:, None] @ view)


def diagonal_gradient(count: Any, first: Any, second: Any, mean: Any, variance: Any) -> tuple:
    """The gradient of Σ r log N(x) by the mean and the log variance, from Σr, Σrx and Σrx²."""
    offsets = first - count * mean
    squares = second - mean * (first + offsets)
    return offsets / variance, (squares / variance - count) / 2


@cache
def _full_terms(dims: int) -> np.ndarray:
    """The diagonal terms, then the products of different dimensions."""
    return np.vstack([_diagonal_terms(dims), np.column_stack(np.triu_indices(dims, 1)) + 1])


@dataclass(frozen=True)
class FullKernels(Kernels):
    """Gaussians, with means of kernels × dimensions, and a covariance matrix each."""

    means: np.ndarray
    covariances: np.ndarray

    @classmethod
    def standard(cls, dims: int) -> Self:
        return cls(np.zeros((1, dims)), np.eye(dims)[None])

    @property
    def terms(self) -> np.ndarray:
        return _full_terms(self.dims)

    def estimate(self, moments: np.ndarray, floor: float) -> Self:
        means, covariances = self.unfloored(moments)
        return type(self)(means, clip_eigenvalues(covariances, floor))

    def unfloored(self, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Means and covariances (Li, Gong and Haton 1995, Eqs. 42 and 76)."""
        side = self.dims + 1
        rows, columns = self.terms.T
        outer = np.empty((len(moments), side, side))
        outer[:, rows, columns] = outer[:, columns, rows] = moments / moments[:, :1]
        means = outer[:, 0, 1:].copy()
        return means, outer[:, 1:, 1:] - means[:, :, None] * means[:, None, :]

    @property
    def dims(self) -> int:
        return self.means.shape[1]

    @property
    def natural(self) -> np.ndarray:
        precisions = np.linalg.inv(self.covariances)
        linear = np.einsum("kij,kj->ki", precisions, self.means)
        log_determinants = np.linalg.slogdet(self.covariances)[1]
        constant = (linear * self.means).sum(1) + log_determinants + self.dims * LOG_2PI
        rows, columns = self.terms[1 + self.dims :].T - 1
        quadratic = precisions[:, rows, columns] * np.where(rows == columns, -0.5, -1.0)
        return np.column_stack([-0.5 * constant, linear, quadratic])

    @property
    def expected(self) -> np.ndarray:
        rows, columns = self.terms[1 + self.dims :].T - 1
        second = self.covariances[:, rows, columns] + self.means[:, rows] * self.means[:, columns]
        return np.column_stack([np.ones(len(self)), self.means, second])

    @property
    def size(self) -> int:
        return len(self) * (len(self.terms) - 1)

    def nudged(self, direction: int) -> Self:
        variances, axes = np.linalg.eigh(self.covariances)
        widest = axes[:, :, -1] * np.sqrt(variances[:, -1:] * self.dims)
        return replace(self, means=self.means + direction * NUDGE * widest)

    def marginal(self, view: np.ndarray) -> FullKernels:
        return FullKernels(self.means @ view, view.T @ self.covariances @ view)


def clip_eigenvalues(covariances: np.ndarray, floor: float) -> np.ndarray:
    """The covariances with no eigenvalue below `floor`.

    This is the constrained maximum; adding to the diagonal instead could lower the likelihood.
    """
    try:
        np.linalg.cholesky(covariances - floor * np.eye(covariances.shape[-1]))
    except np.linalg.LinAlgError:
        variances, axes = np.linalg.eigh(covariances)
        return (axes * np.maximum(variances, floor)[:, None, :]) @ axes.mT
    return covariances
