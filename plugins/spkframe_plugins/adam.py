"""The optimiser of contrastive divergence, SGD and the linear network (Kingma and Ba 2015)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spkframe import Stored

MEAN_DECAY, SQUARE_DECAY = 0.9, 0.999


@dataclass(frozen=True)
class Adam(Stored):
    mean: np.ndarray
    square: np.ndarray
    steps: int

    @classmethod
    def at_rest(cls, parameters: np.ndarray) -> Self:
        return cls(np.zeros_like(parameters), np.zeros_like(parameters), 0)

    def step(self, gradient: np.ndarray, rate: float) -> tuple[Self, np.ndarray]:
        """The next state, and the change to add to the parameters to go uphill."""
        steps = self.steps + 1
        mean = MEAN_DECAY * self.mean + (1 - MEAN_DECAY) * gradient
        square = SQUARE_DECAY * self.square + (1 - SQUARE_DECAY) * gradient**2
        rate *= (1 - SQUARE_DECAY**steps) ** 0.5 / (1 - MEAN_DECAY**steps)
        return type(self)(mean, square, steps), rate * mean / (np.sqrt(square) + 1e-8)
