"""A product of uni-gauss experts for each speaker."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from spkframe import (
    Diagnostics,
    Family,
    Frames,
    Model,
    Shard,
    Standardiser,
    Task,
    cores,
    require,
    threaded,
)
from spkframe_plugins.models.poe.partition import log_partitions
from spkframe_plugins.models.seeding import check_count, speaker_centres

BOX = 6.0
"""Densities live within this many deviations of the training mean, in every dimension."""
LOGIT_LIMIT = 30.0
LOG_VARIANCE_LIMIT = 10.0
NOISE = 1 << 12
"""Random numbers of each kind that a Gibbs step draws its rows from."""


@dataclass(frozen=True)
class Products(Model):
    parameters: np.ndarray
    """Speakers × experts × (the logit of the weight, the means, the log variances)."""
    variance_floor: float
    log_z: np.ndarray | None = None

    @property
    def size(self) -> int:
        return self.parameters.size

    @property
    def is_density(self) -> bool:
        return self.log_z is not None

    @property
    def pools_speakers(self) -> bool:
        return False

    def scores(self, shard: Shard) -> np.ndarray:
        from spkframe_plugins.models.poe.experts import log_products

        sums = log_products(shard.values, shard.lengths, self.parameters, BOX)
        return sums if self.log_z is None else sums - shard.lengths[:, None] * self.log_z

    def contrast(self, batch: np.ndarray, steps: int, rng: np.random.Generator) -> np.ndarray:
        """The mean of ∂ log p_m over the batch, less that over its reconstructions."""
        from spkframe_plugins.models.poe.experts import contrast

        noise = np.stack([rng.random(NOISE, np.float32), rng.standard_normal(NOISE, np.float32)])
        seeds, gradient = rng.integers(1 << 62, size=len(batch)), np.empty_like(self.parameters)
        share = -(-len(batch) // cores())

        def work(first: int) -> None:
            own = slice(first, first + share)
            contrast(batch[own], self.parameters[own], BOX, steps, noise, seeds[own], gradient[own])

        list(threaded(work, range(0, len(batch), share)))
        return gradient

    def moved(self, change: np.ndarray) -> Self:
        repeats = [1, change.shape[2] // 2, change.shape[2] // 2]
        low = np.array([-LOGIT_LIMIT, -BOX, np.log(self.variance_floor)], np.float32).repeat(
            repeats
        )
        high = np.array([LOGIT_LIMIT, BOX, LOG_VARIANCE_LIMIT], np.float32).repeat(repeats)
        return replace(self, parameters=np.minimum(np.maximum(self.parameters + change, low), high))

    def only(self, speakers: np.ndarray) -> Self:
        log_z = None if self.log_z is None else self.log_z[speakers]
        return replace(self, parameters=self.parameters[speakers], log_z=log_z)


@dataclass
class Poe(Family):
    """Experts start wide, at the initialiser's centres; `init=random` is the paper's start."""

    defaults: ClassVar[dict[str, str]] = {"algo": "cd", "init": "random"}

    experts: int = 25
    estimate_z: bool = True
    start_variance: float = 4.0
    variance_floor: float = 0.01

    def __post_init__(self) -> None:
        check_count("experts", self.experts)
        require(
            0 < self.variance_floor <= self.start_variance,
            "model.variance_floor must be above 0, and at most model.start_variance",
        )

    @property
    def capabilities(self) -> set[str]:
        return {"contrasts"}

    def encoder(self, frames: Frames) -> Standardiser:
        return replace(Standardiser.fit(frames), limit=BOX)

    def start(self, task: Task) -> Products:
        means = np.stack([centres for _, centres in speaker_centres(task, self.experts)])
        parts = [
            np.zeros_like(means[..., :1]),
            means,
            np.full_like(means, np.log(self.start_variance)),
        ]
        return Products(np.concatenate(parts, axis=2, dtype=np.float32), self.variance_floor)

    def finish(self, task: Task, model: Products) -> tuple[Products, Diagnostics]:
        if not self.estimate_z:
            return model, {}
        log_z, diagnostics = log_partitions(task, model, BOX)
        return replace(model, log_z=log_z), diagnostics
