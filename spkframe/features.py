"""From a corpus to frames, through a cache that notices changed audio, settings or code."""

import inspect
import json
import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spkframe.contracts import Frontend
from spkframe.data.corpus import Utterance
from spkframe.data.overlap import audio_groups
from spkframe.data.recording import Recording
from spkframe.engine import Engine
from spkframe.errors import NoSpeechError, SpkframeError, UnreadableError, listed, require
from spkframe.files import cache_folder, replacing
from spkframe.frames import Frames, Shard, balanced_batches
from spkframe.progress import progress
from spkframe.stored import digest

log = logging.getLogger("spkframe")
SHARD_BYTES = 4 << 20
"""Of files; a few minutes of speech."""
MOST_DIMENSIONS = 4096
KEPT_DAYS = 30


class Speech(NamedTuple):
    """The utterances that gave frames, and those frames."""

    utterances: list[Utterance]
    frames: Frames
    silent: list[Utterance]


class Failure(NamedTuple):
    no_speech: bool
    cause: str


class _Batch(NamedTuple):
    values: np.ndarray
    outcomes: list[int | Failure]
    """Each recording's number of frames, or why it has none."""


def extract(
    corpora: Sequence[Sequence[Utterance]],
    frontend: Frontend,
    engine: Engine,
    *,
    skip_unreadable: bool = False,
    cache: bool = True,
) -> list[Speech | None]:
    """Each corpus's frames by speaker; None for an empty one. The first is the one to train on.

    What cannot be read, in any of them, is one error.
    """
    _prune(cache_folder("features"))
    ordered = [sorted(corpus, key=lambda utterance: utterance.speaker) for corpus in corpora]
    batches = [[corpus[rows] for rows in _batches(corpus)] if corpus else [] for corpus in ordered]
    work = [[utterance.recording for utterance in batch] for each in batches for batch in each]
    placed = engine.place(partial(_read_batch, frontend, _code_version(frontend), cache), work)
    summaries = list(engine.map(_summary, placed))
    _report(work, summaries, skip_unreadable)
    found = iter(zip(placed, summaries, strict=True))
    speech = [
        _speech([(batch, *next(found)) for batch in each], engine) if each else None
        for each in batches
    ]
    mute = {u.speaker for u in corpora[0]}.difference(speech[0].frames.names if speech[0] else ())
    require(
        not mute,
        f"there is no usable speech of {listed(sorted(mute))}; add some, or leave them out",
    )
    return speech


def _prune(folder: Path) -> None:
    """Delete what has not been used for a month, with what killed runs left half written."""
    for file in folder.iterdir():
        with suppress(OSError):
            index = file.with_suffix(".json")
            if (
                time.time() - (index if index.exists() else file).stat().st_mtime
                > KEPT_DAYS * 86_400
            ):
                file.unlink()


def _batches(corpus: Sequence[Utterance]) -> list[slice]:
    uses = Counter(utterance.recording.path for utterance in corpus)
    sizes = np.ones(len(corpus))
    for row, recording in enumerate(utterance.recording for utterance in corpus):
        with suppress(OSError, ValueError):
            if recording.array is not None:
                sizes[row] += recording.array.nbytes
            elif recording.path:
                sizes[row] += recording.path.stat().st_size / uses[recording.path]
    return balanced_batches(sizes, SHARD_BYTES)


def _code_version(frontend: Frontend) -> float:
    with suppress(OSError, TypeError, ValueError):
        return max(
            f.stat().st_mtime for f in Path(inspect.getfile(type(frontend))).parent.glob("*.py")
        )
    return time.time()  # code without a file, as in a notebook, may have changed


def _read_batch(frontend: Frontend, version: float, cache: bool, batch: list[Recording]) -> _Batch:
    outcomes: list[int | Failure] = []
    precision = np.float32 if frontend.reads_audio else np.float64
    readings = _readings(frontend, batch, outcomes)
    if not cache or any(recording.array is not None for recording in batch):
        found = list(readings) or [np.empty((0, 0))]
        return _Batch(np.concatenate(found, dtype=precision), outcomes)

    key = digest(frontend, version, [_fingerprint(recording) for recording in batch])
    data = cache_folder("features") / f"{key}.frames"
    index = data.with_suffix(".json")
    with suppress(OSError, ValueError):
        shape, saved = json.loads(index.read_text())
        if data.stat().st_size == np.prod(shape) * np.dtype(precision).itemsize:
            index.touch()
            outcomes += [Failure(*each) if isinstance(each, list) else each for each in saved]
            return _Batch(_mapped(data, precision, shape), outcomes)

    shape = [0, 0]
    with replacing(data) as draft, draft.open("wb") as file:
        for frames in readings:
            shape = [shape[0] + len(frames), frames.shape[1]]
            for at in range(0, len(frames), 1 << 16):
                file.write(np.ascontiguousarray(frames[at : at + (1 << 16)], precision).data)
    if all(isinstance(each, int) or each.no_speech for each in outcomes):
        with replacing(index, durable=False) as draft:
            draft.write_text(json.dumps([shape, outcomes]))
    return _Batch(_mapped(data, precision, shape), outcomes)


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
        for recording in batch:
            try:
                frames = frontend.frames(recording)
                dims = dims or frames.shape[1]
                check_dimensions(frames, dims)
            except (NoSpeechError, UnreadableError) as error:
                outcomes.append(Failure(isinstance(error, NoSpeechError), str(error)))
            else:
                outcomes.append(len(frames))
                yield frames
            bar.update()


def check_dimensions(frames: np.ndarray, dims: int) -> None:
    if not len(frames):
        raise NoSpeechError("it has no frames")
    if frames.shape[1] > MOST_DIMENSIONS:
        raise UnreadableError(
            f"its frames have {frames.shape[1]} dimensions, and the limit is {MOST_DIMENSIONS}; "
            "are they stored as dimensions × frames?"
        )
    if frames.shape[1] != dims:
        raise UnreadableError(f"its frames have {frames.shape[1]} dimensions, and others {dims}")


def _summary(batch: _Batch) -> tuple[int, list[int | Failure]]:
    return batch.values.shape[1], batch.outcomes


def _report(work: list[list[Recording]], summaries: list, skip_unreadable: bool) -> None:
    silent, unreadable, examples = [], [], {}
    for batch, (dims, outcomes) in zip(work, summaries, strict=True):
        for recording, outcome in zip(batch, outcomes, strict=True):
            if isinstance(outcome, int):
                examples[dims] = recording.name
            elif outcome.no_speech:
                silent.append(recording.name)
            else:
                unreadable.append(f"\n  {recording.name}: {outcome.cause}")
    if unreadable:
        problem = f"{len(unreadable)} of the recordings cannot be used"
        advice = "mend them, or leave them out with data.skip_unreadable=true"
        require(skip_unreadable, f"{problem}; {advice}:{''.join(unreadable)}")
        log.warning("Skipped, as %s:%s", problem, "".join(unreadable))
    if silent:
        log.warning("No speech in %d of the recordings: %s", len(silent), listed(silent))
    sizes = ", ".join(f"{dims} in {name}" for dims, name in examples.items())
    require(len(examples) < 2, f"frames must all have the same dimensions, but there are {sizes}")


def _speech(batches: list[tuple], engine: Engine) -> Speech:
    everything = [
        pair for batch, _, (_, outcomes) in batches for pair in zip(batch, outcomes, strict=True)
    ]
    kept = [utterance for utterance, outcome in everything if isinstance(outcome, int)]
    silent = [u for u, outcome in everything if isinstance(outcome, Failure) and outcome.no_speech]
    if not kept:
        raise SpkframeError(
            f"no speech in {everything[0][0].recording.name} or the rest of its corpus"
        )
    lengths = np.array([outcome for _, outcome in everything if isinstance(outcome, int)])
    speakers = _numbered([utterance.speaker for utterance in kept])
    groups = np.array(audio_groups(kept))
    sessions = _numbered([utterance.session for utterance in kept])
    files = _numbered([u.recording.path or id(u) for u in kept])
    _, firsts, members = np.unique(groups, return_index=True, return_inverse=True)
    origins = np.column_stack([sessions, files, members])[firsts[members]]

    used = [
        (placed, sum(isinstance(o, int) for o in outcomes), dims)
        for _, placed, (dims, outcomes) in batches
        if dims
    ]
    placed, sizes, dims = zip(*used, strict=True)
    edges = np.cumsum(sizes)[:-1]
    shards = engine.place(
        partial(_shard, engine), placed, np.split(lengths, edges), np.split(speakers, edges)
    )
    names = tuple(dict.fromkeys(utterance.speaker for utterance in kept))
    frames = Frames(shards, np.array(sizes), lengths, speakers, origins, names, dims[0], engine)
    return Speech(kept, frames, silent)


def _numbered(labels: list) -> np.ndarray:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels])


def _shard(engine: Engine, batch: _Batch, lengths: np.ndarray, speakers: np.ndarray) -> Shard:
    return Shard(batch.values, lengths, speakers, engine.tiles())
