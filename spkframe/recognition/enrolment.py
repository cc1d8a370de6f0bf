"""From labelled recordings to a state that knows their speakers."""

import logging
from collections.abc import Sequence
from functools import partial
from itertools import chain

import numpy as np

from spkframe.base.errors import Refusal, SpkframeError, UnreadableError, listed, require
from spkframe.base.threads import single_threaded_blas, threaded
from spkframe.data.names import loosely, name_among
from spkframe.data.recording import Recording
from spkframe.data.utterance import Utterance
from spkframe.features.frontend import TimedFrames
from spkframe.features.reading import by_size
from spkframe.features.shard import Shard
from spkframe.numerics.compile_budget import small_job
from spkframe.recognition.judging import BATCH_BYTES
from spkframe.recognition.state import State

OUTGROWN = 3
"""Times the voices that a model was trained on, past which it should be trained again."""


def speech_to_enrol(
    state: State, utterances: Sequence[Utterance], skip_silent: bool = False
) -> tuple[list[str], Shard]:
    """The speakers' names, and their speech with the degraded copies that training would make."""
    state.require_free_scorer()
    names = list(dict.fromkeys(utterance.speaker for utterance in utterances))
    _spelt_as_enrolled(names, state)  # to refuse before any audio is read
    places = {name: place for place, name in enumerate(names)}
    utterances = sorted(utterances, key=lambda utterance: places[utterance.speaker])
    recordings = [utterance.recording for utterance in utterances]
    versions = [recordings, *state.background.augmenter.copies(recordings)]
    batches = by_size(recordings, BATCH_BYTES)
    with single_threaded_blas():
        work = [version[rows] for version in versions for rows in batches]
        found = list(chain(*threaded(partial(_frames_of, state), work)))
    some_heard = any(isinstance(each, TimedFrames) for each in found[: len(recordings)])
    fatal = UnreadableError if skip_silent and some_heard else Exception
    problems = "".join(
        f"\n  {recording.name}: {refusal}"
        for recording, refusal in zip(recordings, found, strict=False)
        if isinstance(refusal, fatal)
    )
    require(not problems, f"{_subject(names)} not enrolled; mend or leave out:{problems}")
    spoken = {
        n: frames
        for n, frames in enumerate(found)
        if isinstance(frames, TimedFrames) and isinstance(found[n % len(recordings)], TimedFrames)
    }
    conditions, rows = np.divmod(list(spoken), len(recordings))
    speakers = [places[utterances[row].speaker] for row in rows]
    # Added noise fills a call's empty band, but not with the voice.
    heard = [
        frames._replace(narrow=frames.narrow or spoken[row].narrow)
        for frames, row in zip(spoken.values(), rows, strict=True)
    ]
    return names, state.shard(heard, speakers, conditions.tolist())


@small_job()
def enrolled(state: State, names: list[str], shard: Shard, force: bool) -> State:
    names = _spelt_as_enrolled(names, state)
    try:
        with single_threaded_blas():
            grown = state.enrolled(names, shard)
    except SpkframeError as error:
        raise SpkframeError(f"{_subject(names)} not enrolled: {error}") from None
    gallery, trained_on = grown.gallery, grown.background.provenance.trained_on
    if gallery.model.pools_speakers and trained_on and len(gallery.frames) > OUTGROWN * trained_on:
        logging.getLogger("spkframe").warning(
            "The model has outgrown its training; retrain it for better accuracy."
        )
    return grown


def _spelt_as_enrolled(names: list[str], state: State) -> list[str]:
    """A new name that differs from an enrolled one by a slip is refused."""
    known = state.gallery.places
    taken = set() if known.keys() >= {*names} else {loosely(name) for name in known}
    return [name_among(name, known) if loosely(name) in taken else name for name in names]


@small_job()
def _frames_of(state: State, recordings: list[Recording]) -> list[TimedFrames | Refusal]:
    return list(state.reading(recordings))


def _subject(names: list[str]) -> str:
    return f"{names[0]} was" if len(names) == 1 else f"{listed(names, 3)} were"
