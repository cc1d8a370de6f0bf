"""The frames of a batch of recordings, kept until the audio, settings or code change."""

import inspect
import json
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spkframe.base.errors import NoSpeechError, Refusal, UnreadableError
from spkframe.base.files import cache_folder, replacing
from spkframe.base.progress import progress
from spkframe.base.stored import digest
from spkframe.data.recording import Recording
from spkframe.features.frontend import Frontend

MOST_DIMENSIONS = 4096


class Failure(NamedTuple):
    no_speech: bool
    cause: str


class Batch(NamedTuple):
    values: np.ndarray
    outcomes: list[int | Failure]
    """Each recording's number of frames, or why it has none."""


def code_version(frontend: Frontend) -> float:
    with suppress(OSError, TypeError, ValueError):
        return max(
            f.stat().st_mtime for f in Path(inspect.getfile(type(frontend))).parent.glob("*.py")
        )
    return time.time()  # code without a file, as in a notebook, may have changed


def read_batch(frontend: Frontend, version: float, cache: bool, batch: list[Recording]) -> Batch:
    outcomes: list[int | Failure] = []
    precision = np.float32 if frontend.reads_audio else np.float64
    readings = _readings(frontend, batch, outcomes)
    if not cache or any(recording.array is not None for recording in batch):
        found = list(readings) or [np.empty((0, 0))]
        return Batch(np.concatenate(found, dtype=precision), outcomes)

    key = digest(frontend, version, [_fingerprint(recording) for recording in batch])
    data = cache_folder("features") / f"{key}.frames"
    index = data.with_suffix(".json")
    with suppress(OSError, ValueError):
        shape, saved = json.loads(index.read_text())
        if data.stat().st_size == np.prod(shape) * np.dtype(precision).itemsize:
            index.touch()
            outcomes += [Failure(*each) if isinstance(each, list) else each for each in saved]
            return Batch(_mapped(data, precision, shape), outcomes)

    shape = [0, 0]
    with replacing(data) as draft, draft.open("wb") as file:
        for frames in readings:
            shape = [shape[0] + len(frames), frames.shape[1]]
            for at in range(0, len(frames), 1 << 16):
                file.write(np.ascontiguousarray(frames[at : at + (1 << 16)], precision).data)
    if all(isinstance(each, int) or each.no_speech for each in outcomes):
        with replacing(index, durable=False) as draft:
            draft.write_text(json.dumps([shape, outcomes]))
    return Batch(_mapped(data, precision, shape), outcomes)


def _fingerprint(recording: Recording) -> str | None:
    with suppress(UnreadableError, OSError):
        return recording.fingerprint()
    return None


def _mapped(path: Path, precision: type, shape: list[int]) -> np.ndarray:
    small = path.stat().st_size < 1 << 22
    return np.asarray(
        np.fromfile(path, precision) if small else np.memmap(path, precision, "r")
    ).reshape(shape)


def _readings(frontend: Frontend, batch: list[Recording], outcomes: list) -> Iterator[np.ndarray]:
    dims = None
    with progress("reading", len(batch), "file") as bar:
        for found in frontend.frames_of_each(batch):
            frames = checked(found, dims)
            if isinstance(frames, Exception):
                outcomes.append(Failure(isinstance(frames, NoSpeechError), str(frames)))
            else:
                dims = frames.shape[1]
                outcomes.append(len(frames))
                yield frames
            bar.update()


def checked(frames: np.ndarray | Refusal, dims: int | None) -> np.ndarray | Refusal:
    """What a front-end gave, or else why its shape will not do."""
    if isinstance(frames, Exception):
        return frames
    if not len(frames):
        return NoSpeechError("it has no frames")
    if frames.shape[1] > MOST_DIMENSIONS:
        return UnreadableError(
            f"its frames have {frames.shape[1]} dimensions, and the limit is {MOST_DIMENSIONS}; "
            "are they stored as dimensions × frames?"
        )
    if dims not in (None, frames.shape[1]):
        return UnreadableError(f"its frames have {frames.shape[1]} dimensions, and others {dims}")
    return frames
