"""From corpora to frames, with one account of what could not be read."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain, islice
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spkframe.base.errors import SpkframeError, listed, require
from spkframe.base.files import prune_cache
from spkframe.data.names import refuse_twins
from spkframe.data.overlap import audio_groups
from spkframe.data.recording import Recording
from spkframe.data.utterance import Utterance
from spkframe.features.augmenter import Augmenter
from spkframe.features.cache import Batch, Failure, Success, code_stamp, read_batches
from spkframe.features.engine import Engine
from spkframe.features.frames import ORIGINS, Copies, Frames
from spkframe.features.frontend import Frontend
from spkframe.features.reading import by_size
from spkframe.features.shard import Shard, traits_of

log = logging.getLogger("spkframe")
SHARD_BYTES = 4 << 20
"""Most bytes of audio files in one shard: a few minutes of speech."""


class Speech(NamedTuple):
    """The utterances of a corpus that gave frames, in order of speaker, and those frames."""

    utterances: list[Utterance]
    frames: Frames
    silent: list[Utterance]
    rows: np.ndarray
    """Each utterance's place in the corpus as it was given."""


class _Job(NamedTuple):
    """Some of a corpus's recordings, which become a shard in each condition."""

    rows: np.ndarray
    versions: list[list[Recording]]
    """As they are, and then as each condition degrades them."""


class _Read(NamedTuple):
    """One condition of a job that is done. The job's batches stay where the engine placed them."""

    rows: np.ndarray
    condition: int
    recordings: list[Recording]
    placed: Any
    dims: int
    outcomes: list[Success | Failure]

    @property
    def kept(self) -> np.ndarray:
        """The rows that gave frames."""
        return self.rows[[isinstance(outcome, Success) for outcome in self.outcomes]]


def extract(
    corpora: Sequence[Sequence[Utterance]],
    frontend: Frontend,
    engine: Engine,
    *,
    augmenter: Augmenter | None = None,
    augmented: int = 1,
    trains: bool = True,
    skip_unreadable: bool = False,
    cache: bool = True,
) -> list[Speech | None]:
    """Each corpus's frames by speaker; None for an empty one.

    The first `augmented` corpora get the augmenter's copies. If the first corpus `trains` a model,
    each of its speakers must have speech. What cannot be read, in any corpus, is one error.
    """
    refuse_twins(utterance.speaker for utterance in corpora[0])
    if cache:
        prune_cache()
    plain = Augmenter()
    augmenter = augmenter if augmenter and frontend.reads_audio else plain
    jobs = [_jobs(each, augmenter if n < augmented else plain) for n, each in enumerate(corpora)]
    done = iter(_done([*chain(*jobs)], frontend, engine, cache))
    batches = [sorted(chain(*islice(done, len(own))), key=attrgetter("condition")) for own in jobs]
    _report([batch for batch in chain(*batches) if not batch.condition], skip_unreadable)
    speech = [
        _speech(corpus, own, engine) if own else None
        for corpus, own in zip(corpora, batches, strict=True)
    ]
    if trains:
        heard = speech[0].frames.names if speech[0] else ()
        mute = sorted({utterance.speaker for utterance in corpora[0]}.difference(heard))
        require(
            not mute, f"there is no usable speech of {listed(mute)}; add some, or leave them out"
        )
    return speech


def _jobs(corpus: Sequence[Utterance], augmenter: Augmenter) -> list[_Job]:
    order = np.array(sorted(range(len(corpus)), key=lambda row: corpus[row].speaker))
    recordings = [corpus[row].recording for row in order]
    versions = [recordings, *augmenter.copies(recordings)]
    batches = by_size(recordings, SHARD_BYTES)
    return [_Job(order[rows], [version[rows] for version in versions]) for rows in batches]


def _done(jobs: list[_Job], frontend: Frontend, engine: Engine, cache: bool) -> list[list[_Read]]:
    stamps: dict[tuple[int, ...], str | None] = {}
    absolute = lru_cache(maxsize=None)(Path.absolute)

    def stamp(recordings: list[Recording]) -> str | None:
        used = {id(each.transform): each.transform for each in recordings if each.transform}
        if cache and tuple(used) not in stamps:
            stamps[tuple(used)] = code_stamp(frontend, used.values())
        return stamps.get(tuple(used))

    placed = engine.place(
        partial(read_batches, frontend),
        [[*map(stamp, job.versions)] for job in jobs],
        [[[_anchored(each, absolute) for each in own] for own in job.versions] for job in jobs],
    )
    return [
        [_Read(job.rows, n, job.versions[n], batches, *each) for n, each in enumerate(summaries)]
        for job, batches, summaries in zip(
            jobs, placed, engine.map(_summaries, placed), strict=True
        )
    ]


def _anchored(recording: Recording, absolute: Callable[[Path], Path]) -> Recording:
    """A worker elsewhere has a working folder of its own."""
    if recording.path is None or recording.path.is_absolute():
        return recording
    return replace(recording, path=absolute(recording.path))


def _summaries(batches: list[Batch]) -> list[tuple[int, list[Success | Failure]]]:
    return [(batch.values.shape[1], batch.outcomes) for batch in batches]


def _report(batches: list[_Read], skip_unreadable: bool) -> None:
    silent, unreadable, examples = [], dict[str, list[str]](), {}
    for batch in batches:
        for recording, outcome in zip(batch.recordings, batch.outcomes, strict=True):
            if isinstance(outcome, Success):
                examples[batch.dims] = recording.name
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


def _speech(corpus: Sequence[Utterance], batches: list[_Read], engine: Engine) -> Speech:
    clean = [batch for batch in batches if not batch.condition]
    rows = np.concatenate([batch.kept for batch in clean])
    require(len(rows), f"no speech in {clean[0].recordings[0].name} or the rest of its corpus")
    kept = [corpus[row] for row in rows]
    silent = [
        corpus[row]
        for batch in clean
        for row, outcome in zip(batch.rows, batch.outcomes, strict=True)
        if isinstance(outcome, Failure) and outcome.no_speech
    ]
    names = tuple(dict.fromkeys(utterance.speaker for utterance in kept))
    places = np.full(len(corpus), -1)
    places[rows] = np.arange(len(rows))
    speakers, origins = _numbered([each.speaker for each in kept]), _origins(kept)

    def frames_of(some: list[_Read], narrow: np.ndarray) -> Copies:
        originals = places[np.concatenate([batch.kept for batch in some])]
        found = _frames(
            some, speakers[originals], origins[originals], narrow[originals], names, engine
        )
        if (is_orphan := originals < 0).any():  # the noise in a copy of silence passed for speech
            found = found.select(found.spans.where(~is_orphan))
        return Copies(found, originals[~is_orphan])

    frames = frames_of(clean, np.zeros(len(rows), bool)).frames
    if degraded := [each for each in batches if each.condition and (places[each.kept] >= 0).any()]:
        copies = frames_of(degraded, frames.narrow)
        frames = replace(frames, copies=lambda: copies)
    return Speech(kept, frames, silent, rows)


def _origins(utterances: list[Utterance]) -> np.ndarray:
    """Utterances that share audio all take the session and the file of the first of them."""
    _, firsts, audio = np.unique(audio_groups(utterances), return_index=True, return_inverse=True)
    origins = np.empty(len(utterances), ORIGINS)
    origins["session"] = _numbered([each.session for each in utterances])
    origins["file"] = _numbered([each.recording.path or n for n, each in enumerate(utterances)])
    origins["audio"] = audio
    return origins[firsts[audio]]


def _frames(
    batches: list[_Read],
    speakers: np.ndarray,
    origins: np.ndarray,
    of_calls: np.ndarray,
    names: tuple[str, ...],
    engine: Engine,
) -> Frames:
    batches = [batch for batch in batches if batch.dims]
    found = [[each for each in batch.outcomes if isinstance(each, Success)] for batch in batches]
    sizes = np.array([*map(len, found)])
    lengths, seconds, narrow = map(np.array, zip(*chain(*found), strict=True))
    narrow |= of_calls  # added noise fills a call's empty band, but not with the voice
    traits = traits_of(seconds, np.repeat([batch.condition for batch in batches], sizes), narrow)
    columns = (np.split(column, np.cumsum(sizes)[:-1]) for column in (lengths, speakers, traits))
    shards = engine.place(partial(_shard, engine), [batch.placed for batch in batches], *columns)
    return Frames(shards, sizes, lengths, speakers, origins, names, batches[0].dims, engine, traits)


def _numbered(labels: list) -> np.ndarray:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels])


def _shard(
    engine: Engine,
    batches: list[Batch],
    lengths: np.ndarray,
    speakers: np.ndarray,
    traits: np.ndarray,
) -> Shard:
    batch = batches[traits["condition"][0]]
    return Shard(batch.values, lengths, speakers, engine.tiles(), traits, batch.times)
