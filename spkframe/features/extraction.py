"""From corpora to frames, with one account of what could not be read."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from spkframe.base.errors import SpkframeError, listed, require
from spkframe.base.files import prune_cache
from spkframe.data.corpus import Utterance
from spkframe.data.names import loosely
from spkframe.data.overlap import audio_groups
from spkframe.data.recording import Recording
from spkframe.features.cache import Batch, Failure, code_version, read_batch
from spkframe.features.engine import Engine
from spkframe.features.frames import Frames, balanced_batches
from spkframe.features.frontend import Frontend
from spkframe.features.shard import Shard

log = logging.getLogger("spkframe")
SHARD_BYTES = 4 << 20
"""Of files; a few minutes of speech."""


class Speech(NamedTuple):
    """The utterances that gave frames, and those frames."""

    utterances: list[Utterance]
    frames: Frames
    silent: list[Utterance]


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
    if cache:
        prune_cache()
    ordered = [sorted(corpus, key=lambda utterance: utterance.speaker) for corpus in corpora]
    batches = [
        [corpus[rows] for rows in by_size([u.recording for u in corpus], SHARD_BYTES)]
        for corpus in ordered
    ]
    work = [[utterance.recording for utterance in batch] for each in batches for batch in each]
    placed = engine.place(
        partial(read_batch, frontend, code_version(frontend), cache),
        [[*map(_anchored, batch)] for batch in work],
    )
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
    spellings = Counter(map(loosely, names := sorted({u.speaker for u in corpora[0]})))
    if twins := [name for name in names if spellings[loosely(name)] > 1]:
        log.warning(
            "These names are nearly the same, and are taken as different speakers: %s",
            listed(twins),
        )
    return speech


def by_size(recordings: Sequence[Recording], most_bytes: int) -> list[slice]:
    """Neighbours in batches of about that size or less."""
    if not recordings:
        return []
    uses, sizes = Counter(recording.path for recording in recordings), np.ones(len(recordings))
    for row, recording in enumerate(recordings):
        with suppress(OSError, ValueError):
            if recording.array is not None:
                sizes[row] += recording.array.nbytes
            elif recording.path:
                sizes[row] += recording.path.stat().st_size / uses[recording.path]
    return balanced_batches(sizes, most_bytes)


def _anchored(recording: Recording) -> Recording:
    """A worker elsewhere has a working folder of its own."""
    if recording.path is None or recording.path.is_absolute():
        return recording
    return replace(recording, path=recording.path.absolute())


def _summary(batch: Batch) -> tuple[int, list[int | Failure]]:
    return batch.values.shape[1], batch.outcomes


def _report(work: list[list[Recording]], summaries: list, skip_unreadable: bool) -> None:
    silent, unreadable, examples = [], dict[str, list[str]](), {}
    for batch, (dims, outcomes) in zip(work, summaries, strict=True):
        for recording, outcome in zip(batch, outcomes, strict=True):
            if isinstance(outcome, int):
                examples[dims] = recording.name
            elif outcome.no_speech:
                silent.append(recording.name)
            else:
                unreadable.setdefault(outcome.cause, []).append(recording.name)
    if len(unreadable) == 1 and not examples:
        ((cause, names),) = unreadable.items()
        raise SpkframeError(f"none of the recordings can be used, such as {names[0]}: {cause}")
    if unreadable:
        problem = f"{sum(map(len, unreadable.values()))} of the recordings cannot be used"
        causes = "".join(f"\n  {cause}: {', '.join(names)}" for cause, names in unreadable.items())
        advice = "mend them, or leave them out with data.skip_unreadable=true"
        require(skip_unreadable, f"{problem}; {advice}:{causes}")
        log.warning("Skipped, as %s:%s", problem, causes)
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


def _shard(engine: Engine, batch: Batch, lengths: np.ndarray, speakers: np.ndarray) -> Shard:
    return Shard(batch.values, lengths, speakers, engine.tiles())
