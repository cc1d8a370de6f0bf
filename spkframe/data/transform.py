"""A change that is made to audio as it is read."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

import numpy as np

from spkframe.base.stored import Stored


class Transform(Stored, ABC):
    """A dataclass that degrades samples. Its fields are part of the feature cache's key."""

    rate: ClassVar[int] = 16_000

    @abstractmethod
    def __call__(self, samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """As many mono float32 samples at `rate` as were given, in a new array."""

    def depends_on(self) -> list[Path]:
        """The files, besides its source, whose change makes cached frames stale."""
        return []
