"""The contract of a training algorithm."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar, cast

from spkframe.base.errors import require
from spkframe.base.stored import Stored
from spkframe.contracts.family import Task
from spkframe.contracts.model import Diagnostics, Model

M = TypeVar("M")
"""The models that an algorithm trains: a class, or a protocol of `capabilities`."""


@dataclass(frozen=True)
class Step(Stored, Generic[M]):
    """Training, after an iteration."""

    model: M
    objective: float | None
    """The model's objective per frame, not summed; higher is better. None if there is none."""
    diagnostics: Diagnostics = field(default_factory=dict)
    state: Any = None
    """What the algorithm needs, besides the model, to go on from here."""


@dataclass
class Algorithm(Stored, ABC, Generic[M]):
    """Yields ever better models. Stopping, restarts and checkpoints are the caller's work."""

    requires: ClassVar[set[str]]
    capabilities: ClassVar[set[str]] = set()
    """Added to the model's when an engine's requirements are checked."""

    max_iter: int = 100
    tol: float = 1e-4
    restarts: int = 1

    def __post_init__(self) -> None:
        require(self.max_iter >= 0, "algo.max_iter must be 0 or more")
        require(self.tol >= 0, "algo.tol must be 0 (run every iteration) or more")
        require(self.restarts >= 1, "algo.restarts must be 1 or more")

    def start(self, task: Task) -> M:
        """The model that `steps` begins with."""
        return cast(M, task.family.start(task))

    @abstractmethod
    def steps(self, task: Task, model: M, state: Any = None) -> Iterator[Step[M]]:
        """First the given model as it is, then one step an iteration."""

    def finish(self, task: Task, model: M) -> tuple[Model, Diagnostics]:
        return task.family.finish(task, model)
