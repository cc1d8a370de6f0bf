"""The augmenter's contract."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from spkframe.base.stored import Stored
from spkframe.data.recording import Recording
from spkframe.data.transform import Transform


@dataclass
class Augmenter(Stored):
    """Adds degraded copies of each recording to training and enrolment. This one adds none."""

    def fit(self) -> Self:
        """A copy for training and for the model file, with its settings checked and settled."""
        return self

    def conditions(self) -> Mapping[str, Transform]:
        """One copy is made with each transform. Clean audio is condition 0, and these follow."""
        return {}

    def copies(self, recordings: Sequence[Recording]) -> list[list[Recording]]:
        """The recordings as each condition degrades them."""
        return [
            [replace(recording, transform=transform, seed=condition) for recording in recordings]
            for condition, transform in enumerate(self.conditions().values(), 1)
        ]
