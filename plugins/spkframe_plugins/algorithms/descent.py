"""Training by gradients of mini-batches: contrastive divergence, and the PMN that EM replaced."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, ClassVar, TypeVar

import numpy as np

from spkframe import (
    Algorithm,
    Contrasting,
    DiagonalKernels,
    Mixture,
    Shard,
    Step,
    Task,
    diagonal_gradient,
    require,
)
from spkframe_plugins.adam import Adam

M = TypeVar("M")
MOST_BYTES = 4 << 30


@dataclass
class Descent(Algorithm[M]):
    """Adam on `batch` frames of every speaker at a time. The rate falls to 0 at `max_iter`."""

    rate: float = 0.03
    batch: int = 128

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.rate > 0, "algo.rate must be above 0")
        require(1 <= self.batch <= 65_536, "algo.batch must be from 1 to 65536")

    @abstractmethod
    def parameters(self, model: M) -> np.ndarray: ...

    @abstractmethod
    def moved(self, model: M, change: np.ndarray) -> M:
        """The model with this added to its parameters, within their bounds."""

    @abstractmethod
    def gradient(self, model: M, batch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Uphill, for a batch of speakers × frames × dimensions."""

    def objective(self, task: Task, model: M) -> float | None:
        return None

    def steps(self, task: Task, model: M, state: Any = None) -> Iterator[Step]:
        require(
            4 * task.frames.count * task.frames.dims <= MOST_BYTES,
            f"gradient training takes up to {MOST_BYTES >> 30} GiB of frames; use less audio",
        )
        values, sizes = task.frames.gather().values, task.frames.per_speaker[:, None]
        order = np.argsort(task.frames.speakers.repeat(task.frames.lengths), kind="stable")
        values, firsts = values[order], np.cumsum(sizes)[:, None] - sizes
        batches = -(-task.frames.count // (len(sizes) * self.batch))
        first_epoch, adam = state or (0, Adam.at_rest(self.parameters(model)))
        for epoch in count(first_epoch):
            yield Step(model, self.objective(task, model), state=(epoch, adam))
            rng, rate = task.rng(epoch, 0), self.rate * (1 - epoch / max(self.max_iter, 1))
            for draws in rng.random((batches, len(sizes), self.batch)):
                batch = values.take(firsts + (draws * sizes).astype(int), axis=0)
                adam, change = adam.step(self.gradient(model, batch, rng), rate)
                model = self.moved(model, change)


@dataclass
class ContrastiveDivergence(Descent[Contrasting]):
    """CD-k. There is no likelihood to watch, so every one of `max_iter` epochs is run."""

    requires: ClassVar[set[str]] = {"contrasts"}

    max_iter: int = 300
    tol: float = 0.0
    k: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.k >= 1, "algo.k must be 1 or more")
        require(
            self.restarts == 1, "algo=cd has no likelihood to choose restarts by; vary seed instead"
        )

    def parameters(self, model: Contrasting) -> np.ndarray:
        return model.parameters

    def moved(self, model: Contrasting, change: np.ndarray) -> Contrasting:
        return model.moved(change)

    def gradient(
        self, model: Contrasting, batch: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return model.contrast(batch, self.k, rng)


@dataclass
class Sgd(Descent[Mixture]):
    """The likelihood's gradient by the log weights, the means and the log variances."""

    requires: ClassVar[set[str]] = {"mixture", "diagonal kernels"}

    max_iter: int = 50
    tol: float = 0.0

    def parameters(self, model: Mixture) -> np.ndarray:
        return _flat(
            np.log(model.weights), _diagonal(model).means, np.log(_diagonal(model).variances)
        )

    def moved(self, model: Mixture, change: np.ndarray) -> Mixture:
        log_weights, rest = np.split(self.parameters(model) + change, [model.weights.size])
        means, log_variances = rest.reshape(2, *_diagonal(model).means.shape)
        kernels = DiagonalKernels(means, np.maximum(np.exp(log_variances), model.variance_floor))
        weights = np.exp(log_weights).reshape(model.weights.shape)
        counts = weights * (model.counts.sum(1) / weights.sum(1))[:, None]
        return replace(model, kernels=kernels).with_counts(counts)

    def gradient(self, model: Mixture, batch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        speakers, size, dims = batch.shape
        shard = Shard(batch.reshape(-1, dims), np.full(speakers, size), np.arange(speakers))
        # Every speaker gives as many frames, so each stands for that speaker's share of them all.
        frames = model.counts.sum(1)
        stats = shard.statistics(model.training_bank, (frames / frames.mean()).repeat(size))
        total, first, second = np.split(stats.moments, [1, 1 + dims], axis=1)
        by_weight = stats.counts - stats.counts.sum(1, keepdims=True) * model.weights
        return _flat(
            by_weight,
            *diagonal_gradient(
                total, first, second, _diagonal(model).means, _diagonal(model).variances
            ),
        )

    def objective(self, task: Task, model: Mixture) -> float:
        return task.frames.total(model.accumulate).objective / task.frames.count


def _diagonal(model: Mixture) -> DiagonalKernels:
    assert isinstance(model.kernels, DiagonalKernels)
    return model.kernels


def _flat(*arrays: np.ndarray) -> np.ndarray:
    return np.concatenate([array.ravel() for array in arrays])
