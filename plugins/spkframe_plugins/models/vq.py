"""Vector quantisation: a codebook for each speaker."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from spkframe import (
    Bank,
    Diagnostics,
    Family,
    Model,
    Shard,
    Statistics,
    Task,
    linear_terms,
    nearest_bank,
)
from spkframe_plugins.models.seeding import check_count, speaker_centres


@dataclass(frozen=True)
class Codebooks(Model):
    """A frame scores −½ of its squared distance from the nearest centre."""

    centres: np.ndarray
    """Speakers × centres × dimensions."""

    @cached_property
    def bank(self) -> Bank:
        return nearest_bank(self.centres, linear_terms(self.centres.shape[2]))

    @property
    def size(self) -> int:
        return self.centres.size

    @property
    def is_density(self) -> bool:
        return False

    @property
    def pools_speakers(self) -> bool:
        return False

    def scores(self, shard: Shard) -> np.ndarray:
        return shard.score(self.bank) - shard.energies[:, None] / 2

    def marginal(self, view: np.ndarray) -> Model:
        return replace(self, centres=self.centres @ view)

    def accumulate(self, shard: Shard) -> Statistics:
        stats = shard.statistics(self.bank)
        return replace(stats, objective=stats.objective - shard.energies.sum() / 2)

    def reestimate(self, stats: Statistics) -> tuple[Self, Diagnostics]:
        counts, sums = stats.private[..., :1], stats.private[..., 1:]
        return type(self)(np.divide(sums, counts, out=self.centres.copy(), where=counts > 0)), {}

    def only(self, speakers: np.ndarray) -> Self:
        return type(self)(self.centres[speakers])


@dataclass
class Vq(Family):
    """A codebook for each speaker. EM with hard assignments is Lloyd's algorithm."""

    kernels: int = 32

    def __post_init__(self) -> None:
        check_count("kernels", self.kernels)

    @property
    def capabilities(self) -> set[str]:
        return {"statistics"}

    def start(self, task: Task) -> Codebooks:
        return Codebooks(np.stack([centres for _, centres in speaker_centres(task, self.kernels)]))
