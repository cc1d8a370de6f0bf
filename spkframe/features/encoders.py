"""Changes of units between a front-end's frames and a model's."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np

from spkframe.base.stored import Stored

if TYPE_CHECKING:
    from spkframe.features.frames import Frames
    from spkframe.features.shard import Shard


class Encoder(Stored, ABC):
    @abstractmethod
    def __call__(self, frames: np.ndarray) -> np.ndarray:
        """The frames in the model's units, as float32."""

    @property
    def log_jacobian(self) -> float:
        """What a frame's log-density gains on the way back to the front-end's units."""
        return 0.0


@dataclass(frozen=True)
class Standardiser(Encoder):
    """Zero mean and unit deviation, worked out in float64 so that a huge offset is harmless."""

    mean: np.ndarray
    deviation: np.ndarray
    limit: float = 1e6
    """Frames are clipped to this many deviations, so that their squares stay finite."""

    @classmethod
    def fit(cls, frames: Frames) -> Self:
        origin = frames.sample(1)[0].astype(np.float64)
        first, second = frames.total(partial(_moments_about, origin)) / frames.count
        deviation = np.sqrt(np.maximum(second - first**2, 0))
        return cls(origin + first, np.where(deviation > 0, deviation, 1.0))

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        scaled = frames - self.mean
        scaled /= self.deviation
        return np.clip(scaled, -self.limit, self.limit, out=scaled).astype(np.float32)

    @property
    def log_jacobian(self) -> float:
        return -float(np.log(self.deviation).sum())


def _moments_about(origin: np.ndarray, shard: Shard) -> np.ndarray:
    moments = np.zeros((2, len(origin)))
    for block in shard.blocks():
        offsets = block - origin
        moments += np.einsum("nd->d", offsets), np.einsum("nd,nd->d", offsets, offsets)
    return moments
