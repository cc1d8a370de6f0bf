"""The front-end's contract."""

import inspect
import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

import numpy as np

from spkframe.base.errors import NoSpeechError, Refusal, UnreadableError
from spkframe.base.stored import Stored, field_values
from spkframe.data.recording import Recording

FEATURE_HOP_SECONDS = 0.01
"""What a frame of a feature file is taken to last, as such files do not say."""


class TimedFrames(NamedTuple):
    """The frames of one recording, and where in it they lie."""

    values: np.ndarray
    """Frames × dimensions."""
    times: np.ndarray
    """Frames × 2: each frame's start and end, in seconds from the start of the recording."""
    seconds: float
    """The duration of the speech that the frames stand for."""
    narrow: bool = False
    """Whether the audio lacks the upper band that the front-end analyses, as a call does."""

    @classmethod
    def evenly(cls, values: np.ndarray, seconds: float) -> Self:
        """Frames that follow one another through this many seconds."""
        edges = np.arange(len(values) + 1) * (seconds / max(1, len(values)))
        return cls(values, edges.repeat(2)[1:-1].reshape(-1, 2), seconds)

    @classmethod
    def joined(cls, parts: Sequence["TimedFrames"]) -> "TimedFrames":
        """The parts one after another. It is narrow if most of their speech is."""
        if len(parts) == 1:
            return parts[0]
        values, times, seconds, narrow = zip(*parts, strict=True)
        is_narrow = bool(np.dot(seconds, narrow) > sum(seconds) / 2)
        return cls(np.concatenate(values), np.concatenate(times), sum(seconds), is_narrow)


class Frontend(Stored, ABC):
    """Turns a recording into frames."""

    reads_audio: ClassVar[bool] = True
    pretrained: ClassVar[bool] = False
    """Whether its frames are embeddings of the voice, by a network that was trained elsewhere."""
    defaults: ClassVar[dict[str, str]] = {}
    """The options of `model`, `scorer` or `augment` that it takes unless told otherwise."""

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

    def timed_frames(self, recordings: Iterable[Recording]) -> Iterator[TimedFrames | Refusal]:
        """`frames_of_each` with times. Unless overridden, frames are spread over the recording."""
        durations = deque[float | None]()

        def measured() -> Iterator[Recording]:
            for recording in recordings:
                samples, rate = recording.array, self.reads_audio and recording.rate
                durations.append(
                    max(samples.shape) / rate if samples is not None and rate else None
                )
                yield recording

        for found in self.frames_of_each(measured()):
            seconds = durations.popleft()
            if isinstance(found, Exception):
                yield found
            else:
                yield TimedFrames.evenly(found, seconds or FEATURE_HOP_SECONDS * len(found))

    def sliding(self, window: float, hop: float) -> Self:
        """A copy fit for timelines, none of whose frames spans more than `window` seconds.

        A front-end that embeds long stretches gives one frame every `hop` seconds of speech.
        """
        return self

    def narrow_view(self) -> np.ndarray | None:
        """Dimensions × fewer: the linear functions of a frame that `narrow` audio keeps, if any."""
        return None

    def background(self) -> Path | None:
        """A model file of no speakers that was learnt on these frames, for use without a corpus."""
        return None

    def depends_on(self) -> list[Path]:
        """The files whose change makes cached frames stale.

        Unless overridden, those that its settings name, and those beside its source.
        """
        named = [value for value in field_values(self).values() if isinstance(value, str | Path)]
        files = [Path(value) for value in named if os.path.isfile(value)]  # noqa: PTH113 (never raises)
        for kind in type(self).__mro__[: type(self).__mro__.index(Frontend)]:
            files += files_beside(kind)
        return list(dict.fromkeys(files))


def files_beside(kind: type) -> list[Path]:
    """The files in the folder of a class's source, and in the subpackages above that."""
    with suppress(OSError, TypeError):
        folders = Path(inspect.getfile(kind)).parents[: max(1, kind.__module__.count(".") - 1)]
        return sorted(file for folder in folders for file in folder.iterdir() if file.is_file())
    return []
