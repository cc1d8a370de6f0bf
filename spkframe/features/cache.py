"""The frames of a batch of recordings, kept until the audio, the settings or the code change."""

import json
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spkframe.base.errors import NoSpeechError, UnreadableError
from spkframe.base.files import cache_folder, replacing
from spkframe.base.progress import progress
from spkframe.base.stored import digest
from spkframe.data.recording import Recording
from spkframe.data.transform import Transform
from spkframe.features.frontend import Frontend, files_beside
from spkframe.features.reading import Decoded, Reading

PACKAGES = ("spkframe", "numpy", "soundfile", "soxr", "av")
"""Those whose versions can change what a file decodes to."""
WRITTEN_AT_ONCE = 1 << 16
"""Frames."""


class Failure(NamedTuple):
    no_speech: bool
    cause: str


class Success(NamedTuple):
    frames: int
    seconds: float
    narrow: bool


class Batch(NamedTuple):
    values: np.ndarray
    """Frames × dimensions, of the recordings that gave any."""
    times: np.ndarray | None
    """Frames × 2; None unless they come from audio."""
    outcomes: list[Success | Failure]
    """One for each recording."""


def code_stamp(frontend: Frontend, transforms: Iterable[Transform]) -> str | None:
    """Changes with the code and the files behind the frames; None if that cannot be watched."""
    files = frontend.depends_on()
    for transform in transforms:
        files += [*transform.depends_on(), *files_beside(type(transform))]
    if not files_beside(type(frontend)):  # as in a notebook
        return None
    return digest(_versions(), [_file_stamp(file) for file in files])


@cache
def _versions() -> list[str]:
    return [version(package) for package in PACKAGES]


def _file_stamp(file: Path) -> tuple | None:
    with suppress(OSError):
        status = file.stat()
        return str(file.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return None


def read_batches(
    frontend: Frontend, stamps: list[str | None], versions: list[list[Recording]]
) -> list[Batch]:
    """Some recordings, and then each condition's copies of them, which are decoded only once.

    Each comes from the cache if it is there intact. Without a `code_stamp`, the cache is not used.
    """
    decoded = Decoded() if len(versions) > 1 else Decoded(room=0)
    readings = (Reading(frontend, recordings, decoded=decoded) for recordings in versions)
    return list(map(_read, readings, stamps))


def _read(reading: Reading, stamp: str | None) -> Batch:
    frontend, recordings = reading.frontend, reading.recordings
    if stamp is None or any(each.array is not None or each.content for each in recordings):
        extraction = _Extraction(reading)
        found = list(extraction) or [np.empty((0, 0))]
        values: np.ndarray = np.concatenate(found, dtype=_precision(frontend))
        return Batch(values, extraction.times(), extraction.outcomes)
    key = digest(frontend, stamp, [_fingerprint(recording) for recording in recordings])
    path = cache_folder("features") / f"{key}.frames"
    return _cached(path, frontend) or _written(path, reading)


class _Extraction:
    """Yields the frames of each recording that has any, and keeps the rest of what is found."""

    def __init__(self, reading: Reading) -> None:
        self.reading, self.outcomes = reading, list[Success | Failure]()
        self._times = [np.empty((0, 2))]

    def __iter__(self) -> Iterator[np.ndarray]:
        with progress("reading", len(self.reading.recordings), "file") as bar:
            for found in self.reading:
                if isinstance(found, Exception):
                    self.outcomes.append(Failure(isinstance(found, NoSpeechError), str(found)))
                else:
                    frames = len(found.values)
                    self.outcomes.append(Success(frames, float(found.seconds), bool(found.narrow)))
                    if self.reading.frontend.reads_audio:
                        self._times.append(found.times)
                    yield found.values
                bar.update()

    def times(self) -> np.ndarray | None:
        reads_audio = self.reading.frontend.reads_audio
        return np.concatenate(self._times, dtype=np.float32) if reads_audio else None


def _written(path: Path, reading: Reading) -> Batch:
    """The values go to the file as they come, and the times after them."""
    extraction, frontend, shape = _Extraction(reading), reading.frontend, [0, 0]
    with replacing(path, durable=False, private=True) as draft, draft.open("wb") as file:
        for values in extraction:
            shape = [shape[0] + len(values), values.shape[1]]
            for at in range(0, len(values), WRITTEN_AT_ONCE):
                block = values[at : at + WRITTEN_AT_ONCE]
                file.write(np.ascontiguousarray(block, _precision(frontend)).data)
        if (times := extraction.times()) is not None:
            file.write(times.tobytes())
    content = _mapped(path)
    # A file that could not be read may be mended without changing, as by `chmod` of its folder.
    if all(isinstance(each, Success) or each.no_speech for each in extraction.outcomes):
        layout = json.dumps([shape, extraction.outcomes])
        with replacing(path.with_suffix(".json"), durable=False, private=True) as draft:
            draft.write_text(json.dumps([layout, _checksum(layout, content)]))
    return _batch(content, frontend, shape, extraction.outcomes)


def _cached(path: Path, frontend: Frontend) -> Batch | None:
    index = path.with_suffix(".json")
    with suppress(OSError, ValueError, TypeError, AttributeError):
        (layout, checksum), content = json.loads(index.read_text()), _mapped(path)
        if checksum == _checksum(layout, content):
            index.touch()
            shape, saved = json.loads(layout)
            outcomes: list = [(Failure if len(each) == 2 else Success)(*each) for each in saved]
            return _batch(content, frontend, shape, outcomes)
    return None


def _batch(
    content: np.ndarray, frontend: Frontend, shape: list[int], outcomes: list[Success | Failure]
) -> Batch:
    precision = np.dtype(_precision(frontend))
    values, times = np.split(content, [shape[0] * shape[1] * precision.itemsize])
    return Batch(
        values.view(precision).reshape(shape),
        times.view(np.float32).reshape(-1, 2) if frontend.reads_audio else None,
        outcomes,
    )


def _checksum(layout: str, content: np.ndarray) -> int:
    return zlib.crc32(content.data, zlib.crc32(layout.encode()))


def _precision(frontend: Frontend) -> type:
    return np.float32 if frontend.reads_audio else np.float64


def _fingerprint(recording: Recording) -> str | None:
    with suppress(UnreadableError, OSError):
        return recording.fingerprint()
    return None


def _mapped(path: Path) -> np.ndarray:
    """The file's bytes. Small files are read, as each map holds a file open."""
    is_small = path.stat().st_size < 1 << 22
    return np.asarray(np.fromfile(path, np.uint8) if is_small else np.memmap(path, np.uint8, "r"))
