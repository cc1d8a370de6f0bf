"""The one training loop: stopping, restarts, progress and checkpoints."""

from __future__ import annotations

import time
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from spkframe.base.errors import require
from spkframe.base.progress import progress
from spkframe.base.stored import Stored, digest
from spkframe.contracts.algorithm import Algorithm, Step
from spkframe.contracts.family import Task
from spkframe.contracts.model import Diagnostics, Model
from spkframe.features.shard import Shard

Watch = Callable[[tuple[Diagnostics, ...]], None]
"""Is handed the history after each iteration."""


@dataclass(frozen=True)
class Training(Stored):
    """One restart, so far."""

    step: Step
    history: tuple[Diagnostics, ...]
    """For each iteration from 0: seconds, the objective, and the algorithm's diagnostics."""
    restart: int
    settled: bool

    @property
    def model(self) -> Any:
        return self.step.model

    @property
    def iterations(self) -> int:
        return len(self.history) - 1


def optimise(
    algorithm: Algorithm, task: Task, start: Model | None = None, watch: Watch | None = None
) -> Training:
    """The restart with the highest objective. It is finished, unless it goes on from a `start`."""
    key = cache(lambda: _identity(algorithm, task, start))
    best, current = (task.checkpoints and task.checkpoints.load(key)) or (None, None)
    for restart in range(current.restart if current else 0, algorithm.restarts):
        attempt = replace(task, seed=(*task.seed, restart))
        with progress("training", algorithm.max_iter + 1, "iteration") as bar:
            for reached in _iterate(algorithm, attempt, restart, start, current):
                bar.update(len(reached.history) - bar.n)
                if watch:
                    watch(reached.history)
                if task.checkpoints:
                    task.checkpoints.save_if_due(key, (best, reached))
        if best is None or (reached.step.objective or 0) > (best.step.objective or 0):
            best = reached
        current = None
    assert best
    model, diagnostics = (best.model, {}) if start else algorithm.finish(task, best.model)
    return replace(best, step=Step(model, best.step.objective, diagnostics))


def _iterate(
    algorithm: Algorithm, task: Task, restart: int, start: Model | None, resumed: Training | None
) -> Iterator[Training]:
    history: tuple[Diagnostics, ...] = ()
    if resumed:
        yield resumed
        if resumed.settled:
            return
        history, steps = resumed.history, algorithm.steps(task, resumed.model, resumed.step.state)
        next(steps)
    else:
        steps = algorithm.steps(task, start or algorithm.start(task))
    began = time.perf_counter() - (history[-1]["seconds"] if history else 0)
    for step in steps:
        record = {"seconds": time.perf_counter() - began, **step.diagnostics}
        if step.objective is not None:
            require(np.isfinite(step.objective), "training diverged; raise the floors")
            record["objective"] = step.objective
        history = (*history, {name: float(value) for name, value in record.items()})
        settled = len(history) > algorithm.max_iter or _converged(
            history, step.model, algorithm.tol
        )
        yield Training(step, history, restart, settled)
        if settled:
            return


def _converged(history: tuple[Diagnostics, ...], model: Model, tol: float) -> bool:
    """Eq. 85 of Li, Gong and Haton 1995, with the magnitude of the likelihood."""
    objectives = [record["objective"] for record in history[-2:] if "objective" in record]
    unsettling = (name for name, kind in model.diagnostics.items() if kind.unsettles)
    if len(objectives) < 2 or any(map(history[-1].get, unsettling)):
        return False
    before, now = objectives
    return abs(now - before) < tol * abs(now)


def _identity(algorithm: Algorithm, task: Task, start: Model | None) -> str:
    corpora = [frames for frames in (task.frames, task.background) if frames]
    content = [(each.lengths, each.speakers, list(each.map(_checksum))) for each in corpora]
    return digest(algorithm, task.family, task.init, task.seed, start, content)


def _checksum(shard: Shard) -> int:
    return zlib.crc32(shard.values.data)
