"""The population's full Gaussians, and how a speaker departs from them.

Under kernel k, a frame x is whitened to u = L⁻¹(x − μ), where LLᵀ is the kernel's covariance, so u
is standard normal in the population. A function of the frame

    f(u) = a + bᵀu + ½ (uᵀDu − tr D)

then has mean a and variance |b|² + ½ |D|², in Frobenius's norm. Its *supervector* is (a, b, D) of
every kernel, scaled so that the dot product of two is the covariance of their functions.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from spkframe import FullKernels, Stored

VARIANCE_FLOOR = 0.01


@dataclass(frozen=True)
class Population(Stored):
    """One full Gaussian behind each kernel of the aligners. Moments are kernels × full terms."""

    kernels: FullKernels
    weights: np.ndarray
    mean_relevance: float
    covariance_relevance: float
    mean_weight: float = 1.4
    """How much more b counts than in a likelihood ratio: it outlasts D in noise and echoes."""
    weight_share: float = 0.15
    """How much it counts which kernels a speaker uses. It decides where speakers share none."""

    @classmethod
    def of(cls, moments: np.ndarray, dims: int, *relevances: float) -> Self:
        """From everyone's moments. One standard frame is added, as a kernel may have none."""
        standard = FullKernels.standard(dims)
        moments = moments + standard.expected
        weights = moments[:, 0] / moments[:, 0].sum()
        return cls(standard.estimate(moments, VARIANCE_FLOOR), weights, *relevances)

    def adapted(self, moments: np.ndarray) -> FullKernels:
        """A speaker's MAP estimates in whitened units, with a relevance each for m and C."""
        counts, first, second = self._whitened(moments, self._whitening)
        means = first / (counts + self.mean_relevance)
        scatter = second - first * means.mT + self.covariance_relevance * np.eye(self.kernels.dims)
        return FullKernels(means[..., 0], scatter / (counts + self.covariance_relevance))

    def preferences(self, moments: np.ndarray) -> np.ndarray:
        """For each kernel, a share of the log ratio of the speaker's weight to the population's."""
        counts = moments[:, 0] + self.mean_relevance * len(self.weights) * self.weights
        return self.weight_share * np.log(counts / counts.sum() / self.weights)

    def likelihood_ratio(self, moments: np.ndarray) -> np.ndarray:
        """The supervector of a speaker's log N(u; m, C) − log N(u; 0, I), less its mean.

        That has b = C⁻¹m, which is weighted, and D = I − C⁻¹. For a it takes the `preferences`.
        """
        speaker, preferences = self.adapted(moments), self.preferences(moments)
        precisions = np.linalg.inv(speaker.covariances)
        return self._supervector(
            preferences - self.weights @ preferences,
            precisions @ (self.mean_weight * speaker.means[..., None]),
            np.eye(self.kernels.dims) - precisions,
        )

    def deviation(self, moments: np.ndarray) -> np.ndarray:
        """The supervector of the mean u and uuᵀ − I: the speaker's Fisher vector."""
        counts, first, second = self._whitened(moments, self._single_whitening)
        second -= counts * np.eye(self.kernels.dims, dtype=np.float32)
        counts = counts + np.float32(self.mean_relevance)
        return self._supervector(0, first / counts, second / counts)

    def coefficients(self, supervector: np.ndarray) -> np.ndarray:
        """Kernels × terms: the supervector's function, as coefficients of the terms of x."""
        rows, columns = self.kernels.terms.T
        entries = supervector.reshape(self._scales.shape) / self._scales
        form = self._square(entries) / 2
        form[:, 0, 0] = entries[:, 0] - np.trace(form[:, 1:, 1:], axis1=1, axis2=2)
        form = self._single_whitening.mT @ form @ self._single_whitening
        return form[:, rows, columns] * np.where(rows == columns, 1, 2).astype(np.float32)

    def _supervector(self, a: np.ndarray | float, b: np.ndarray, d: np.ndarray) -> np.ndarray:
        dims, entries = self.kernels.dims, np.empty_like(self._scales)
        rows, columns = self.kernels.terms[1 + dims :].T - 1
        entries[:, 0], entries[:, 1 : 1 + dims] = a, b[..., 0]
        entries[:, 1 + dims :] = d[:, rows, columns]
        return (entries * self._scales).ravel()

    def _whitened(self, moments: np.ndarray, whitening: np.ndarray) -> tuple[np.ndarray, ...]:
        """Σ1, Σu and Σuuᵀ, each as a matrix for each kernel."""
        sums = whitening @ self._square(moments).astype(whitening.dtype, copy=False) @ whitening.mT
        return sums[:, :1, :1], sums[:, 1:, :1], sums[:, 1:, 1:]

    def _square(self, by_term: np.ndarray) -> np.ndarray:
        """From kernels × terms to symmetric matrices over [1, x]."""
        return by_term.take(_term_numbers(self.kernels.dims), axis=1)

    @cached_property
    def _scales(self) -> np.ndarray:
        """Kernels × terms: the deviation that each entry of (a, b, D) adds to the function."""
        rows, columns = self.kernels.terms.T
        variances = np.where((rows == columns) & (rows > 0), 0.5, 1)
        return np.sqrt(np.outer(self.weights, variances), dtype=np.float32)

    @cached_property
    def _whitening(self) -> np.ndarray:
        """For each kernel, the matrix that takes [1, x] to [1, u]."""
        return np.linalg.inv(np.linalg.cholesky(self._square(self.kernels.expected)))

    @cached_property
    def _single_whitening(self) -> np.ndarray:
        return self._whitening.astype(np.float32)


@cache
def _term_numbers(dims: int) -> np.ndarray:
    rows, columns = FullKernels.standard(dims).terms.T
    numbers = np.empty((dims + 1, dims + 1), int)
    numbers[rows, columns] = numbers[columns, rows] = np.arange(len(rows))
    return numbers
