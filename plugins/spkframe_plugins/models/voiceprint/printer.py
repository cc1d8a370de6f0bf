"""From a speaker's statistics to their voiceprint."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from spkframe import FullKernels, Stored, threaded

VARIANCE_FLOOR = 0.01
WEIGHT_SHARE = 0.3
"""How much it counts which kernels a speaker uses. It decides where speakers share none."""
BIAS_SHARE = 0.5
"""How much is taken off of the score that the population is expected to get."""


@dataclass(frozen=True)
class Printer(Stored):
    """All that speakers share. It is frozen after training, so enrolment changes nobody else."""

    population: FullKernels
    weights: np.ndarray
    mean_relevance: float
    covariance_relevance: float
    common_prints: np.ndarray
    common_directions: np.ndarray
    """Orthonormal. Each is the direction of the print in the same row of `common_prints`."""
    damped: np.ndarray
    """The share of each common direction that is removed."""

    @classmethod
    def of(
        cls, pooled: np.ndarray, dims: int, mean_relevance: float, covariance_relevance: float
    ) -> Self:
        standard = FullKernels.standard(dims)
        pooled, nothing = pooled + standard.expected, np.zeros((0, pooled.size), np.float32)
        population, weights = (
            standard.estimate(pooled, VARIANCE_FLOOR),
            pooled[:, 0] / pooled[:, 0].sum(),
        )
        return cls(
            population, weights, mean_relevance, covariance_relevance, nothing, nothing, np.zeros(0)
        )

    def damping(self, voices: Sequence[np.ndarray], count: int) -> Self:
        """With the `count` largest principal variances of these voices cut to the next one's."""
        if not count:
            return self
        prints, directions = map(np.stack, zip(*threaded(self._undamped, voices), strict=True))
        directions -= directions.mean(0)
        variances, mixes = np.linalg.eigh((directions @ directions.T).astype(float))
        variances = np.maximum(variances, 1e-6)
        mixes = (mixes[:, -count:] / np.sqrt(variances[-count:])).T.astype(np.float32)
        damped = 1 - variances[-count - 1] / variances[-count:]
        common_prints = mixes @ (prints - prints.mean(0))
        return replace(
            self, common_prints=common_prints, common_directions=mixes @ directions, damped=damped
        )

    def __call__(self, moments: np.ndarray) -> np.ndarray:
        coefficients, direction = self._undamped(moments)
        loadings = self.common_directions @ direction
        length = np.sqrt(max(1 - loadings**2 @ (self.damped * (2 - self.damped)), 1e-6))
        return (
            coefficients - np.float32(self.damped * loadings) @ self.common_prints
        ) / np.float32(length)

    def adapt(self, moments: np.ndarray) -> FullKernels:
        """MAP estimates, with a relevance of their own for the covariances."""
        population, counts = self.population, moments[:, :1, None]
        means, covariances = population.unfloored(moments + self.mean_relevance * self._expected)
        scatter = (counts + self.mean_relevance) * covariances
        scatter += (self.covariance_relevance - self.mean_relevance) * population.covariances
        return FullKernels(means, scatter / (counts + self.covariance_relevance))

    def _undamped(self, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log-likelihood ratio's coefficients, Z-normalised in closed form, and its direction.

        The dot product of two directions is the correlation, within the population's kernels, of
        the frame scores of two speakers.
        """
        ratio = self.adapt(moments).natural - self._natural
        counts = moments[:, 0] + self.mean_relevance * len(self.weights) * self.weights
        preference = WEIGHT_SHARE * np.log(counts / counts.sum() / self.weights)
        ratio[:, 0] += preference
        ratio[:, 0] -= BIAS_SHARE * self.weights @ (ratio * self._expected).sum(1)
        # As a quadratic form in [1, u], where u is standard normal under the population's kernel.
        rows, columns = self.population.terms.T
        form = np.zeros(self._colouring.shape, np.float32)
        form[:, rows, columns] = ratio
        form = self._colouring.mT @ form @ self._colouring
        deviations = (
            np.where(rows == columns, 0.5**0.5 * (rows > 0), 1) * np.sqrt(self.weights)[:, None]
        )
        direction = (form + form.mT)[:, rows, columns] * deviations
        direction[:, 0] = np.sqrt(self.weights) * (preference - self.weights @ preference)
        direction = direction.ravel()
        spread = np.linalg.norm(direction) + 1e-9
        return (ratio.ravel() / spread).astype(np.float32), (direction / spread).astype(np.float32)

    @cached_property
    def _natural(self) -> np.ndarray:
        return self.population.natural

    @cached_property
    def _expected(self) -> np.ndarray:
        return self.population.expected

    @cached_property
    def _colouring(self) -> np.ndarray:
        """For each kernel, the matrix that takes [1, u] to [1, x]."""
        kernels, dims = self.population.means.shape
        matrices = np.zeros((kernels, dims + 1, dims + 1), np.float32)
        matrices[:, 0, 0], matrices[:, 1:, 0] = 1, self.population.means
        matrices[:, 1:, 1:] = np.linalg.cholesky(self.population.covariances)
        return matrices
