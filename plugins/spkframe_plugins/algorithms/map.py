"""Bayesian adaptation from a background model (the PMN report's third extension)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, cast

from spkframe import Accumulating, Adapts, Diagnostics, Model, Step, Task, require
from spkframe_plugins.algorithms.em import Em


@dataclass
class Map(Em):
    """EM fits the background model, to `data.background` or else to all the speakers together.

    Each speaker then departs from it as far as their frames outweigh `relevance`.
    """

    requires: ClassVar[set[str]] = {"adaptation"}

    max_iter: int = 20
    relevance: float = 32.0
    exact: bool = False
    """Whether mixtures evaluate every speaker's kernels, or reuse the background's alignment."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.relevance > 0, "algo.relevance must be above 0")

    def start(self, task: Task) -> Accumulating:
        return super().start(_family(task).population(task))

    def steps(self, task: Task, model: Accumulating, state: Any = None) -> Iterator[Step]:
        return super().steps(_family(task).population(task), model)

    def finish(self, task: Task, model: Accumulating) -> tuple[Model, Diagnostics]:
        ubm, _ = super().finish(task, model)
        return _family(task).adapted(task, ubm, self.relevance, self.exact), {}


def _family(task: Task) -> Adapts:
    return cast(Adapts, task.family)
