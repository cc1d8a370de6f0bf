"""The augmenter's contract."""

from collections.abc import Mapping
from dataclasses import dataclass

from spkframe.base.stored import Stored
from spkframe.data.transform import Transform


@dataclass
class Augmenter(Stored):
    """Adds degraded copies of each recording to training and enrolment. This one adds none."""

    def conditions(self) -> Mapping[str, Transform]:
        """One copy is made with each transform. Clean audio is condition 0, and these follow."""
        return {}
