"""Bayesian adaptation from a background model (the PMN report's third extension)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from spkframe import Diagnostics, Model, Step, Task, require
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

    def start(self, task: Task) -> Model:
        population = _population(task)
        return population.family.start(population)

    def steps(self, task: Task, model: Any, state: Any = None) -> Iterator[Step]:
        return super().steps(_population(task), model)

    def finish(self, task: Task, model: Any) -> tuple[Model, Diagnostics]:
        family: Any = task.family
        return family.adapted(task, family.finish(task, model)[0], self.relevance, self.exact), {}


def _population(task: Task) -> Task:
    family: Any = task.family
    return family.population(task)
