from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from spkframe import Accumulating, Algorithm, Step, Task


@dataclass
class PartEm(Algorithm[Accumulating]):
    """EM on the first `share` of each utterance."""

    requires: ClassVar[set[str]] = {"statistics"}

    share: float = 0.5

    def steps(self, task: Task, model: Accumulating, state: Any = None) -> Iterator[Step]:
        spans = task.frames.spans
        ends = (spans.end * self.share).astype(int).clip(1, spans.end)
        frames = task.frames.select(spans._replace(end=ends))
        while True:
            stats = frames.total(model.accumulate)
            yield Step(model, stats.objective / frames.count)
            model, _ = model.reestimate(stats)
