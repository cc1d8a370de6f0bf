"""The one route from recordings to frames, for training and for every verb."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import itemgetter

import numpy as np

from spkframe.base.errors import NoSpeechError, Refusal, UnreadableError
from spkframe.data.recording import Recording
from spkframe.features.frames import balanced_batches
from spkframe.features.frontend import Frontend, TimedFrames

SEGMENT_SECONDS = 300
"""A front-end is handed audio in segments of about this length at most, which bounds its memory."""
MOST_DIMENSIONS = 4096


@dataclass
class Decoded:
    """Samples that one pass over some recordings leaves for the passes over their copies."""

    room: int = 128 << 20
    """Bytes that it may yet hold."""
    _held: dict[int, Recording] = field(default_factory=dict)

    def windows(self, index: int, recording: Recording) -> Iterator[Recording]:
        if index in self._held:
            recording = replace(
                self._held[index], transform=recording.transform, seed=recording.seed
            )
        count = 0
        for count, part in enumerate(recording.windows(SEGMENT_SECONDS), 1):  # noqa: B007
            yield part
        if count == 1 and not recording.transform and part.array is not None:
            self.room -= part.array.nbytes
            if self.room > 0:
                self._held[index] = part


@dataclass
class Reading:
    """One pass of a front-end over some recordings."""

    frontend: Frontend
    recordings: Sequence[Recording]
    dims: int | None = None
    """Of every frame; if not given, those of the first."""
    decoded: Decoded = field(default_factory=lambda: Decoded(room=0))
    seconds: dict[int, float] = field(default_factory=dict)
    """Of each recording's audio that has been read so far, by its index."""
    _unreadable: dict[int, UnreadableError] = field(default_factory=dict)
    _silent: dict[int, NoSpeechError] = field(default_factory=dict)
    _heard: set[int] = field(default_factory=set)

    def segments(self) -> Iterator[tuple[int, TimedFrames]]:
        """Each segment that has speech, and its recording's index. Times are the recording's."""
        places = deque[tuple[int, float]]()
        for found in self.frontend.timed_frames(self._cut(places)):
            (index, offset), found = places.popleft(), self._checked(found)
            if isinstance(found, UnreadableError):
                self._unreadable.setdefault(index, found)
            elif isinstance(found, NoSpeechError):
                self._silent[index] = found
            else:
                self._heard.add(index)
                yield index, found._replace(times=found.times + offset) if offset else found

    def refusal(self, index: int) -> Refusal | None:
        """Why a recording that has been passed is of no use. Some silent segments do no harm."""
        if index in self._unreadable or index in self._heard:
            return self._unreadable.get(index)
        return self._silent.get(index, NoSpeechError("it has no samples"))

    def __iter__(self) -> Iterator[TimedFrames | Refusal]:
        """Each recording's frames, whole, or why it has none."""
        waiting = 0
        for index, own in groupby(self.segments(), itemgetter(0)):
            whole = TimedFrames.joined([frames for _, frames in own])
            yield from filter(None, map(self.refusal, range(waiting, index)))
            yield self.refusal(index) or whole
            waiting = index + 1
        yield from filter(None, map(self.refusal, range(waiting, len(self.recordings))))

    def _cut(self, places: deque[tuple[int, float]]) -> Iterator[Recording]:
        for index, whole in enumerate(self.recordings):
            try:
                for part in (
                    self.decoded.windows(index, whole) if self.frontend.reads_audio else [whole]
                ):
                    if index in self._unreadable:
                        break
                    places.append((index, (part.start or 0) - (whole.start or 0)))
                    self.seconds[index] = (part.end or 0) - (whole.start or 0)
                    yield part
            except UnreadableError as error:
                self._unreadable.setdefault(index, error)

    def _checked(self, found: TimedFrames | Refusal) -> TimedFrames | Refusal:
        if isinstance(found, Exception):
            return found
        if not len(found.values):
            return NoSpeechError("it has no frames")
        dims = found.values.shape[1]
        if dims > MOST_DIMENSIONS:
            return UnreadableError(
                f"its frames have {dims} dimensions, and the limit is {MOST_DIMENSIONS}; "
                "are they stored as dimensions × frames?"
            )
        self.dims = self.dims or dims
        if dims != self.dims:
            return UnreadableError(f"its frames have {dims} dimensions, and others {self.dims}")
        return found


def by_size(recordings: Sequence[Recording], most_bytes: int) -> list[slice]:
    """Neighbours in batches whose files or arrays take about `most_bytes` or less."""
    if not recordings:
        return []
    uses, sizes = Counter(recording.path for recording in recordings), np.ones(len(recordings))
    for row, recording in enumerate(recordings):
        with suppress(OSError, ValueError):
            if recording.array is not None:
                sizes[row] += recording.array.nbytes
            elif recording.content is not None:
                sizes[row] += len(recording.content)
            elif recording.path:
                sizes[row] += recording.path.stat().st_size / uses[recording.path]
    return balanced_batches(sizes, most_bytes)
