"""Gaussian kernels with fewer free parameters."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from spkframe import DiagonalKernels, FullKernels, clip_eigenvalues


@dataclass(frozen=True)
class SphericalKernels(DiagonalKernels):
    """One variance a kernel, in standardised units."""

    def estimate(self, moments: np.ndarray, floor: float) -> Self:
        free = super().estimate(moments, 0)
        variances = np.maximum(free.variances.mean(1, keepdims=True), floor)
        return type(self)(free.means, variances.repeat(self.dims, axis=1))

    @property
    def size(self) -> int:
        return self.means.size + len(self)


@dataclass(frozen=True)
class TiedKernels(FullKernels):
    """One full covariance for every kernel of every speaker (Streit and Luginbuhl 1994)."""

    independent: ClassVar[bool] = False

    def estimate(self, moments: np.ndarray, floor: float) -> Self:
        counts = moments[:, :1]
        means = moments[:, 1 : 1 + self.dims] / counts
        centre, overall = self.unfloored(moments.sum(0, keepdims=True))
        between = (means - centre).T @ ((means - centre) * counts) / counts.sum()
        return type(self)(means, clip_eigenvalues(overall - between, floor).repeat(len(means), 0))

    @property
    def size(self) -> int:
        return self.means.size + self.dims * (self.dims + 1) // 2
