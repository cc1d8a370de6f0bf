"""EM that reaches the same likelihood sooner, by starting on parts of the frames."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from spkframe import Algorithm, Mixture, Step, Task, require
from spkframe_plugins.algorithms.em import Em

FRAMES_A_KERNEL, FRAMES_A_SPEAKER = 50, 40
"""What a part must offer, or its noise would outweigh its speed."""


@dataclass
class FastEm(Algorithm[Mixture]):
    """The first iteration is `updates` EM steps, each on the next of `parts` parts of the frames.

    Neighbouring frames are alike, so dealt in turn they give parts that are alike too. Plain
    iterations follow, so it stops where EM would.
    """

    requires: ClassVar[set[str]] = {"statistics", "mixture"}
    capabilities: ClassVar[set[str]] = {"shards"}

    updates: int = 32
    parts: int = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.updates >= 1 and self.parts >= 1, "algo.updates and algo.parts must be 1 or more"
        )

    def steps(self, task: Task, model: Mixture, state: Any = None) -> Iterator[Step]:
        frames = task.frames
        count = min(
            self.parts,
            frames.per_speaker.min() // FRAMES_A_SPEAKER,
            frames.count // (FRAMES_A_KERNEL * len(model.kernels)),
        )
        if state is None and count > 1:
            yield Step(model, None)
            parts = [frames.every(count, offset) for offset in range(count)]
            for update in range(self.updates):
                model, _ = model.reestimate(parts[update % count].total(model.accumulate))
            model = replace(model, counts=count * model.counts)
        for step in Em().steps(task, model):
            yield replace(step, state="plain")
