"""Recordings of any length as pieces of frames, so that using a model takes bounded memory."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from spkframe.base.errors import NoSpeechError, Refusal, UnreadableError
from spkframe.data.recording import Recording
from spkframe.features.cache import checked
from spkframe.features.frontend import Frontend

PIECE_SECONDS = 300
HELD_FRAMES = 30_000


@dataclass
class Pieces:
    frontend: Frontend
    dims: int
    recordings: Sequence[Recording]
    _unreadable: dict[int, UnreadableError] = field(default_factory=dict)
    _silence: dict[int, NoSpeechError] = field(default_factory=dict)
    _heard: set[int] = field(default_factory=set)

    def __iter__(self) -> Iterator[list[tuple[int, np.ndarray]]]:
        """A few pieces with speech at a time: the index of the recording, and the frames."""
        owners, held, length = deque[int](), [], 0
        for found in self.frontend.frames_of_each(self._cut(owners)):
            index, frames = owners.popleft(), checked(found, self.dims)
            if isinstance(frames, UnreadableError):
                self._unreadable.setdefault(index, frames)
            elif isinstance(frames, NoSpeechError):
                self._silence[index] = frames
            else:
                self._heard.add(index)
                held.append((index, frames))
                if (length := length + len(frames)) >= HELD_FRAMES:
                    yield held
                    held, length = [], 0
        if held:
            yield held

    def refusal(self, index: int) -> Refusal | None:
        """Once all are read: why a recording cannot be used. Some silent pieces do no harm."""
        if index in self._unreadable or index in self._heard:
            return self._unreadable.get(index)
        return self._silence.get(index, NoSpeechError("it has no samples"))

    def _cut(self, owners: deque[int]) -> Iterator[Recording]:
        for index, whole in enumerate(self.recordings):
            try:
                for piece in whole.windows(PIECE_SECONDS) if self.frontend.reads_audio else [whole]:
                    if index in self._unreadable:
                        break
                    owners.append(index)
                    yield piece
            except UnreadableError as error:
                self._unreadable.setdefault(index, error)
