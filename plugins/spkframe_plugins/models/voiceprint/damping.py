"""A soft nuisance attribute projection (NAP)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spkframe import Stored


@dataclass(frozen=True)
class Damping(Stored):
    """Shortens vectors along a few axes."""

    axes: np.ndarray
    """Axes × width, orthonormal."""
    shares: np.ndarray
    """Of a vector's part along each axis, how much is removed."""

    @classmethod
    def of(cls, examples: np.ndarray, count: int) -> Self:
        """Cuts the `count` largest singular values of examples × width down to the next one."""
        # There are far fewer examples than dimensions, so their Gram matrix is the small one.
        variances, mixes = np.linalg.eigh((examples @ examples.T).astype(float))
        values, mixes = np.sqrt(np.maximum(variances[::-1], 1e-6)), mixes[:, ::-1]
        axes = (mixes[:, :count] / values[:count]).T.astype(examples.dtype) @ examples
        return cls(axes, (1 - values[count] / values[:count]).astype(examples.dtype))

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return vectors - (self.shares * (vectors @ self.axes.T)) @ self.axes


def unit(vectors: np.ndarray) -> np.ndarray:
    """Of length 1 along the last axis; zero stays zero."""
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)
