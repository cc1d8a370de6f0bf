"""Cosine and PLDA scoring of arrays of vectors. Every score is one dot product."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from spkframe import Stored
from spkframe_plugins.models.embeddings.scatter import Scatter, language_moments

LEAST_BETWEEN = 0.01
"""Floor of the variance between speakers in any direction, as a share of that within a speaker."""


class Backend(Stored, ABC):
    """Scores are `probes(tests) @ templates(means, counts).T`, and all arrays are float32."""

    @abstractmethod
    def embed(self, vectors: np.ndarray) -> np.ndarray:
        """Vectors × dimensions, centred, whitened and of unit length."""

    @abstractmethod
    def probes(self, vectors: np.ndarray) -> np.ndarray:
        """A row for each test vector."""

    @abstractmethod
    def templates(self, means: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """A row for each speaker, from the mean of their vectors and how many those were."""


@dataclass(frozen=True)
class CosineBackend(Backend):
    """The cosine, once vectors are centred and whitened by the covariance within a speaker."""

    centre: np.ndarray
    whitener: np.ndarray
    """Dimensions × dimensions; it multiplies row vectors from the right."""

    @classmethod
    def fit(
        cls,
        vectors: np.ndarray,
        speakers: np.ndarray,
        shrinkage: float = 0.0,
        languages: np.ndarray | None = None,
    ) -> Self:
        """From vectors × dimensions and their labels. A `shrinkage` of 1 only centres.

        Given each vector's language, what tells languages apart is damped too: it says little of
        who speaks, and makes strangers of one language alike.
        """
        scatter = Scatter.of(vectors, speakers)
        whitener = inverse_root(scatter.within(shrinkage) + language_moments(vectors, languages))
        return cls(scatter.centre().astype(np.float32), whitener.astype(np.float32))

    def embed(self, vectors: np.ndarray) -> np.ndarray:
        return unit_length((vectors - self.centre).astype(np.float32, copy=False) @ self.whitener)

    def probes(self, vectors: np.ndarray) -> np.ndarray:
        return self.embed(vectors)

    def templates(self, means: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return self.embed(means)


@dataclass(frozen=True)
class PldaBackend(Backend):
    """The log-likelihood ratio of two-covariance PLDA (Ioffe 2006), on vectors of unit length.

    In its latent space, a speaker's centre is N(0, diag(`between`)), and their vectors are
    N(centre, I).
    """

    whitening: CosineBackend
    mean: np.ndarray
    to_latent: np.ndarray
    """Dimensions × dimensions; it multiplies row vectors from the right."""
    between: np.ndarray

    @classmethod
    def fit(
        cls,
        vectors: np.ndarray,
        speakers: np.ndarray,
        shrinkage: float = 0.0,
        languages: np.ndarray | None = None,
    ) -> Self:
        """From vectors × dimensions and their labels, by matching moments."""
        whitening = CosineBackend.fit(vectors, speakers, shrinkage, languages)
        scatter = Scatter.of(whitening.embed(vectors), speakers)
        within = scatter.within(shrinkage)
        root = inverse_root(within)
        between, axes = np.linalg.eigh(root @ scatter.between(within, shrinkage) @ root)
        arrays = scatter.centre(), root @ axes, np.maximum(between, LEAST_BETWEEN)
        return cls(whitening, *(array.astype(np.float32) for array in arrays))

    def embed(self, vectors: np.ndarray) -> np.ndarray:
        return self.whitening.embed(vectors)

    def latent(self, vectors: np.ndarray, counts: np.ndarray | int = 1) -> np.ndarray:
        """Means of `counts` vectors in the latent space, scaled to the length expected of such.

        Unit length would make the mean of many as long as one noisy vector; Kaldi corrects it so.
        """
        latent = (self.embed(vectors) - self.mean) @ self.to_latent
        variances = self.between + 1 / np.reshape(counts, (-1, 1)).astype(np.float32)
        return latent / np.sqrt(np.mean(latent**2 / variances, 1, keepdims=True) + 1e-30)

    def probes(self, vectors: np.ndarray) -> np.ndarray:
        latent = self.latent(vectors)
        return np.hstack([latent, latent**2, np.ones_like(latent[:, :1])])

    def templates(self, means: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The coefficients of x, x² and 1 in log N(x; expected, same) − log N(x; 0, other)."""
        n = counts[:, None].astype(np.float32)
        doubt = self.between / (n * self.between + 1)
        expected, same, other = n * doubt * self.latent(means, counts), 1 + doubt, 1 + self.between
        constant = np.sum(np.log(other / same) - expected**2 / same, 1, keepdims=True) / 2
        return np.hstack([expected / same, (1 / other - 1 / same) / 2, constant])


def inverse_root(covariance: np.ndarray) -> np.ndarray:
    """The symmetric matrix that whitens vectors of this covariance."""
    variances, axes = np.linalg.eigh(covariance)
    return axes / np.sqrt(variances) @ axes.T


def unit_length(vectors: np.ndarray) -> np.ndarray:
    """Each vector of the last axis over its length. Zero stays zero."""
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + np.float32(1e-30))
