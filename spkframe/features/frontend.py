"""The front-end's contract."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar, Self

import numpy as np

from spkframe.base.errors import NoSpeechError, Refusal, UnreadableError
from spkframe.base.stored import Stored
from spkframe.data.recording import Recording


class Frontend(Stored, ABC):
    """Turns a recording into frames."""

    reads_audio: ClassVar[bool] = True

    def fit(self, recordings: Sequence[Recording]) -> Self:
        """A copy with whatever depends on the training corpus settled."""
        return self

    @abstractmethod
    def frames(self, recording: Recording) -> np.ndarray:
        """Frames × dimensions. Raises `NoSpeechError` or `UnreadableError`."""

    def frames_of_each(self, recordings: Iterable[Recording]) -> Iterator[np.ndarray | Refusal]:
        """What `frames` returns or raises for each. Override it if several are quicker together."""
        for recording in recordings:
            try:
                yield self.frames(recording)
            except (NoSpeechError, UnreadableError) as error:
                yield error
