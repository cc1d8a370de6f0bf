"""One heavy-tailed Student's t distribution for each speaker, trained by EM."""

from dataclasses import dataclass, replace
from math import lgamma
from typing import Self

import numpy as np

from spkframe import Diagnostics, Family, Model, Shard, Task


@dataclass(frozen=True)
class Sums:
    objective: float
    moments: np.ndarray
    """4 × speakers × dimensions: Σ1, Σu, Σux and Σux², where u is low for outliers."""

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.objective + other.objective, self.moments + other.moments)


@dataclass(frozen=True)
class Students(Model):
    centres: np.ndarray
    scales: np.ndarray
    freedom: float

    @property
    def size(self) -> int:
        return self.centres.size + self.scales.size

    def _weigh(self, frames: np.ndarray, speaker: int) -> tuple[np.ndarray, np.ndarray]:
        """Each frame's log-density, and its u."""
        nu, scales = self.freedom, self.scales[speaker]
        half = (nu + len(scales)) / 2
        distances = ((frames - self.centres[speaker]) ** 2 / scales).sum(1)
        constant = lgamma(half) - lgamma(nu / 2) - np.log(nu * np.pi * scales).sum() / 2
        return constant - half * np.log1p(distances / nu), 2 * half / (nu + distances)

    def scores(self, shard: Shard) -> np.ndarray:
        logs = [self._weigh(shard.values, speaker)[0] for speaker in range(len(self.centres))]
        return np.add.reduceat(np.transpose(logs), shard.starts)

    def accumulate(self, shard: Shard) -> Sums:
        objective, moments = 0.0, np.zeros((4, *self.centres.shape))
        for speaker, own in shard.by_speaker():
            logs, u = self._weigh(own.values, speaker)
            objective += logs.sum()
            moments[0, speaker] = len(u)
            moments[1:, speaker] = [u @ own.values**power for power in range(3)]
        return Sums(objective, moments)

    def reestimate(self, sums: Sums) -> tuple[Self, Diagnostics]:
        frames, weight, first, second = sums.moments
        scales = np.maximum((second - first**2 / weight) / frames, 0.01)
        return replace(self, centres=first / weight, scales=scales), {}


@dataclass
class Student(Family):
    freedom: float = 5.0

    @property
    def capabilities(self) -> set[str]:
        return {"statistics"}

    def start(self, task: Task) -> Students:
        samples = task.frames.samples_by_speaker(range(len(task.frames.names)), 1000)
        centres = np.vstack([task.init.centres(sample, 1, task.rng()) for sample in samples])
        return Students(centres, np.ones(centres.shape), self.freedom)
