"""A PMN for discrete features: each kernel is a product of categorical distributions."""

from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from spkframe import Encoder, Frames, Kernels, Shard, Task, floored_weights, linear_terms, require
from spkframe_plugins.models.mixtures import MixtureFamily
from spkframe_plugins.models.seeding import check_count

MOST_CATEGORIES = 256


@dataclass(frozen=True)
class OneHot(Encoder):
    """A column for each value seen in training. A feature with a new value counts as missing."""

    features: np.ndarray
    values: np.ndarray

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        return (frames.take(self.features, axis=1) == self.values).astype(np.float32)


@dataclass(frozen=True)
class CategoricalKernels(Kernels):
    probabilities: np.ndarray
    """Kernels × one-hot columns."""
    features: np.ndarray
    """The feature of each column, in the same shape."""

    @property
    def terms(self) -> np.ndarray:
        return linear_terms(self.probabilities.shape[1])

    def _by_feature(self, columns: np.ndarray) -> list[np.ndarray]:
        return np.split(columns, np.flatnonzero(np.diff(self.features[0])) + 1, axis=1)

    def estimate(self, moments: np.ndarray, floor: float) -> Self:
        tables = [floored_weights(counts, floor) for counts in self._by_feature(moments[:, 1:])]
        return type(self)(np.hstack(tables), self.features[:1].repeat(len(moments), 0))

    @property
    def natural(self) -> np.ndarray:
        return np.column_stack([np.zeros(len(self)), np.log(self.probabilities)])

    @property
    def expected(self) -> np.ndarray:
        return np.column_stack([np.ones(len(self)), self.probabilities])

    @property
    def size(self) -> int:
        return self.probabilities.size - len(self) * len(np.unique(self.features))

    def nudged(self, direction: int) -> Self:
        tilt = 1 + 0.2 * direction * np.cos(np.arange(self.probabilities.shape[1]) * 2.4)
        tables = [
            part / part.sum(1, keepdims=True)
            for part in self._by_feature(self.probabilities * tilt)
        ]
        return replace(self, probabilities=np.hstack(tables))


@dataclass
class CategoricalPmn(MixtureFamily):
    """A PMN for discrete features, which `frontend=precomputed` reads."""

    kernels: int = 32
    probability_floor: float = 1e-3

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            1e-12 <= self.probability_floor < 1 / MOST_CATEGORIES,
            f"model.probability_floor must be at least 1e-12, and below 1/{MOST_CATEGORIES}",
        )

    @property
    def layout(self) -> tuple[int, int]:
        check_count("kernels", self.kernels)
        return self.kernels, 0

    @property
    def kernel_floor(self) -> float:
        return self.probability_floor

    def encoder(self, frames: Frames) -> OneHot:
        seen = [
            np.unique(np.concatenate(parts)) for parts in zip(*frames.map(_values), strict=True)
        ]
        require(
            max(map(len, seen)) <= MOST_CATEGORIES,
            f"a feature takes more than {MOST_CATEGORIES} values; use model=pmn for it",
        )
        return OneHot(np.repeat(np.arange(len(seen)), [*map(len, seen)]), np.concatenate(seen))

    def kind(self, task: Task) -> Kernels:
        features = cast(OneHot, task.encoder).features[None]
        return CategoricalKernels(1 / np.bincount(features[0])[features], features)


def _values(shard: Shard) -> list[np.ndarray]:
    return [np.unique(column)[: MOST_CATEGORIES + 1] for column in shard.values.T]
