"""Embeddings of calls, moved to where those of the same voices lie in wide-band audio."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spkframe import Shard, Stored
from spkframe_plugins.models.embeddings.scatter import Scatter

FEWEST_VOICES = 20
PRIOR_WEIGHT = 1.0
"""Of the belief that a call is only shifted and scaled, in voices for each dimension."""


@dataclass(frozen=True)
class Widening(Stored):
    """The linear regression of speakers' wide-band embeddings on their narrow-band ones."""

    matrix: np.ndarray
    """Dimensions × dimensions; it multiplies row vectors from the right."""
    shift: np.ndarray

    @classmethod
    def fit(cls, shard: Shard) -> Self | None:
        """From the speakers who have both kinds of utterance; None if they are too few."""
        speakers, narrow = shard.speakers.repeat(shard.lengths), shard.narrow.repeat(shard.lengths)
        wide = ~narrow & (shard.conditions == 0).repeat(shard.lengths)
        both = np.isin(speakers, np.intersect1d(speakers[narrow], speakers[wide]))
        if len(np.unique(speakers[both])) < FEWEST_VOICES:
            return None
        calls, voices = (
            Scatter.of(shard.values[both & kind], speakers[both & kind]).means
            for kind in (narrow, wide)
        )
        x, y = calls - calls.mean(0), voices - voices.mean(0)
        if not (spread := np.square(x).sum()):
            return None
        ridge = PRIOR_WEIGHT * spread / len(x) * np.eye(x.shape[1])
        matrix = np.linalg.solve(x.T @ x + ridge, x.T @ y + ridge * (x * y).sum() / spread)
        shift = voices.mean(0) - calls.mean(0) @ matrix
        return cls(matrix.astype(np.float32), shift.astype(np.float32))

    def __call__(self, shard: Shard) -> np.ndarray:
        """The shard's vectors, with those of its narrow-band utterances widened."""
        if not shard.narrow.any():
            return shard.values
        vectors, narrow = shard.values.copy(), shard.narrow.repeat(shard.lengths)
        vectors[narrow] = vectors[narrow] @ self.matrix + self.shift
        return vectors
