"""Choosing the numbers of shared and private kernels from the data."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, cast

import numpy as np

from spkframe import (
    Algorithm,
    Diagnostics,
    Frames,
    LaysOut,
    Mixture,
    Model,
    Step,
    Task,
    hold_out,
    optimise,
    require,
)
from spkframe_plugins.algorithms.em import Em


@dataclass
class Grow(Algorithm[Mixture]):
    """From the fewest kernels, each iteration takes the best of some splits and prunings.

    The model's own counts only say which of the two groups it has.
    """

    requires: ClassVar[set[str]] = {"statistics", "mixture"}
    capabilities: ClassVar[set[str]] = {"shards"}

    max_iter: int = 30
    criterion: str = "bic"
    max_kernels: int = 512

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.criterion in ("bic", "held_out"), "algo.criterion must be bic or held_out")
        require(self.max_kernels >= 1, "algo.max_kernels must be 1 or more")

    def start(self, task: Task) -> Mixture:
        family = cast(LaysOut, task.family)
        smallest = family.laid_out(task, *np.minimum(family.layout, 1).tolist())
        return _fitted(self._parts(task)[0], cast(Mixture, smallest))

    def _parts(self, task: Task) -> tuple[Task, Frames]:
        """What to fit on, and what to judge on."""
        if self.criterion == "bic":
            return task, task.frames
        split = hold_out(task.frames)[0]
        require(
            len(split.test.rows), "there is too little audio to hold out; use algo.criterion=bic"
        )
        return replace(task, frames=task.frames.select(split.train)), task.frames.select(split.test)

    def steps(self, task: Task, model: Mixture, state: Any = None) -> Iterator[Step]:
        fit, judge = self._parts(task)

        def judged(candidate: Mixture) -> Step:
            penalty = candidate.size * np.log(judge.count) / 2 if self.criterion == "bic" else 0
            value = (judge.total(candidate.log_likelihood) - penalty) / judge.count
            return Step(
                candidate, value, {"shared": candidate.shared, "private": candidate.private}
            )

        best = judged(model)
        while True:
            yield best
            rivals = [judged(_fitted(fit, each)) for each in self._neighbours(best.model)]
            winner = max([best, *rivals], key=lambda step: step.objective or 0.0)
            if winner is best:
                return
            best = winner

    def _neighbours(self, model: Mixture) -> Iterator[Mixture]:
        most = min(self.max_kernels, int(0.5 / model.weight_floor))
        for group in (range(model.shared), range(model.shared, model.places)):
            now = len(group)
            for size in sorted({2 * now, now + -(-now // 4), now - -(-now // 8)} - {now}):
                if 1 <= size <= most:
                    yield resized(model, group, size)

    def finish(self, task: Task, model: Mixture) -> tuple[Model, Diagnostics]:
        finished, diagnostics = super().finish(task, final := _fitted(task, model))
        return finished, diagnostics | {"shared": final.shared, "private": final.private}


def _fitted(task: Task, model: Mixture) -> Mixture:
    # Twins start almost alike and part slowly, which would look like convergence.
    model = optimise(Em(max_iter=8, tol=0), task, model).model
    return optimise(Em(max_iter=20), task, model).model


def resized(model: Mixture, group: range, size: int) -> Mixture:
    """With the busiest kernels of one group split, or its idlest dropped, to leave `size`."""
    is_shared = group.start < model.shared
    counts = model.counts[:, group]
    use = counts.sum(0, keepdims=True) if is_shared else counts
    ranked = np.argsort(-use, axis=1, kind="stable")
    splits = max(0, size - len(group))
    places = np.hstack([ranked[:, :size], ranked[:, :splits]])
    sides = np.zeros(places.shape, int)
    sides[:, :splits], sides[:, len(group) :] = 1, -1

    rows = model.rows(group)
    kernels = model.kernels[np.take_along_axis(rows.reshape(use.shape), places, 1).ravel()]
    for side in (1, -1) if splits else ():
        moved = np.flatnonzero(sides == side)
        kernels = kernels.replacing(moved, kernels[moved].nudged(side))
    counts = np.take_along_axis(counts, places, 1) / np.where(sides, 2, 1)

    if is_shared:
        kernels = kernels.joined([kernels, model.kernels[model.shared :]])
        counts = np.hstack([counts, model.counts[:, model.shared :]])
    else:
        kernels = kernels.joined([model.kernels[: model.shared], kernels])
        counts = np.hstack([model.counts[:, : model.shared], counts])
    shared = size if is_shared else model.shared
    return replace(model, kernels=kernels, shared=shared).with_counts(counts)
