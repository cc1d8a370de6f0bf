"""Expectation-maximisation, and the PMN report's generalised form of it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, cast

from spkframe import (
    Accumulating,
    Algorithm,
    Blockwise,
    Diagnostics,
    LaysOut,
    Model,
    Step,
    Task,
    require,
)


@dataclass
class Em(Algorithm[Accumulating]):
    """Every parameter is re-estimated from one pass over the shards."""

    requires: ClassVar[set[str]] = {"statistics"}
    capabilities: ClassVar[set[str]] = {"shards"}

    def steps(self, task: Task, model: Accumulating, state: Any = None) -> Iterator[Step]:
        diagnostics: Diagnostics = {}
        while True:
            stats = task.frames.total(model.accumulate)
            yield Step(model, stats.objective / task.frames.count, diagnostics)
            model, diagnostics = model.reestimate(stats)


@dataclass
class Gem(Algorithm[Blockwise]):
    """A step re-estimates all weights and a block of kernels; an iteration is an epoch."""

    requires: ClassVar[set[str]] = {"statistics", "blocks"}

    kernels_per_step: int | None = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.kernels_per_step is None or self.kernels_per_step >= 1,
            "algo.kernels_per_step must be 1 or more, or null for all",
        )

    def start(self, task: Task) -> Blockwise:
        """Making the start takes long, so a job that is too large is refused before it."""
        if "mixture" in task.family.capabilities:
            from spkframe.mixtures.density_cache import refuse_past_budget

            places = sum(cast(LaysOut, task.family).layout)
            if (self.kernels_per_step or places) < places:
                refuse_past_budget(task.frames, places)
        return super().start(task)

    def steps(self, task: Task, model: Blockwise, state: Any = None) -> Iterator[Step]:
        size = self.kernels_per_step or model.places
        if size >= model.places:
            yield from Em().steps(task, model)
        blocks = [
            range(first, min(first + size, model.places)) for first in range(0, model.places, size)
        ]
        summed = [name for name, kind in cast(Model, model).diagnostics.items() if kind.summed]
        statistics = model.block_statistics(task.frames)
        stats, diagnostics = statistics(model, blocks[0]), Diagnostics()
        while True:
            yield Step(model, stats.objective / task.frames.count, diagnostics)
            sums = Counter[str]()
            for block, following in zip(blocks, [*blocks[1:], blocks[0]], strict=True):
                model, diagnostics = model.reestimate(stats, block)
                sums.update({name: diagnostics.get(name, 0) for name in summed})
                stats = statistics(model, following)
            diagnostics |= sums


@dataclass
class Untrained(Algorithm[Model]):
    """The model as it starts."""

    requires: ClassVar[set[str]] = {"needs no training"}
    capabilities: ClassVar[set[str]] = {"shards"}

    def steps(self, task: Task, model: Model, state: Any = None) -> Iterator[Step]:
        yield Step(model, None)
