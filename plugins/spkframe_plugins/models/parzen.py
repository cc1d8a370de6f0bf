"""Specht's probabilistic neural network: a kernel on every training frame."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from spkframe import Bank, Family, Model, Shard, Task, linear_terms, nearest_bank, require, thinned
from spkframe_plugins.models.seeding import check_count


@dataclass(frozen=True)
class ParzenWindows(Model):
    patterns: tuple[np.ndarray, ...]
    """Each speaker's frames."""
    width: float
    limit: int

    @property
    def size(self) -> int:
        return sum(frames.size for frames in self.patterns)

    @property
    def pools_speakers(self) -> bool:
        return False

    def scores(self, shard: Shard) -> np.ndarray:
        variance, dims = self.width**2, shard.values.shape[1]
        common = shard.energies / variance + shard.lengths * dims * np.log(2 * np.pi * variance)
        return (
            np.hstack([shard.score(self._bank(own)) for own in self.patterns]) - common[:, None] / 2
        )

    def marginal(self, view: np.ndarray) -> Model:
        return replace(self, patterns=tuple(own @ view for own in self.patterns))

    def _bank(self, frames: np.ndarray) -> Bank:
        """Without the term in |x|², which is the same for every kernel."""
        bank = nearest_bank(frames[None].astype(float), linear_terms(frames.shape[1]))
        return Bank(
            bank.terms, bank.natural / self.width**2, bank.log_weights - np.log(len(frames)), 0
        )

    def enrol(self, shard: Shard) -> Self:
        patterns = dict(enumerate(self.patterns))
        for speaker, own in shard.by_speaker():
            known = patterns.get(speaker, own.values[:0])
            patterns[speaker] = thinned(np.concatenate([known, own.values]), self.limit)
        return replace(self, patterns=tuple(patterns.values()))

    def only(self, speakers: np.ndarray) -> Self:
        return replace(self, patterns=tuple(self.patterns[speaker] for speaker in speakers))


@dataclass
class Parzen(Family):
    """A window of one `width` on each training frame; null takes the width from Scott's rule."""

    defaults: ClassVar[dict[str, str]] = {"algo": "none"}

    width: float | None = None
    max_kernels: int = 4096

    def __post_init__(self) -> None:
        check_count("max_kernels", self.max_kernels)
        require(self.width is None or self.width > 0, "model.width must be above 0, or null")

    @property
    def capabilities(self) -> set[str]:
        return {"needs no training"}

    def start(self, task: Task) -> ParzenWindows:
        patterns = task.frames.samples_by_speaker(range(len(task.frames.names)), self.max_kernels)
        scott = np.mean([len(frames) for frames in patterns]) ** (-1 / (task.frames.dims + 4))
        return ParzenWindows(tuple(patterns), self.width or float(scott), self.max_kernels)
