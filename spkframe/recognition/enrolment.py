"""From labelled recordings to a state that knows their speakers."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from spkframe.base.errors import Refusal, SpkframeError, UnreadableError, listed, require
from spkframe.base.threads import single_threaded_blas, threaded
from spkframe.data.names import loosely, name_among
from spkframe.data.recording import Recording
from spkframe.data.utterance import Utterance
from spkframe.features.frontend import TimedFrames
from spkframe.features.reading import Decoded, by_size
from spkframe.features.shard import Shard
from spkframe.numerics.compile_budget import small_job
from spkframe.recognition.judging import BATCH_BYTES
from spkframe.recognition.state import State
from spkframe.scoring.resemblance import segments_of

MISTAKEN_ENROLMENTS = 0.002
"""The share of strangers' short segments that pass the threshold for stopping an enrolment.

Most of a speaker's segments must pass it, which is rarer still.
"""
NEAR_CEILING = 0.9
"""With few voices that threshold can be out of reach; this share of the top score then serves."""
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
        work = [[version[rows] for version in versions] for rows in batches]
        by_condition = zip(*threaded(partial(_frames_of, state), work), strict=True)
        found = [frames for own in by_condition for frames in chain(*own)]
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
            if not force:
                _refuse_others_speech(state, names, shard)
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
def _frames_of(state: State, versions: list[list[Recording]]) -> list[list[TimedFrames | Refusal]]:
    decoded = Decoded()
    return [list(replace(state.reading(version), decoded=decoded)) for version in versions]


def _refuse_others_speech(state: State, names: list[str], shard: Shard) -> None:
    """Raises if most of a speaker's new speech scores far above the threshold as someone else."""
    if state.closed_set_reason or not state.speakers:
        return
    segments = segments_of(shard)
    evidence, rule = state.evidence(segments), state.open_set_thresholds()
    thresholds = rule.to_identify(len(state.speakers), MISTAKEN_ENROLMENTS, evidence)
    thresholds = np.minimum(thresholds, NEAR_CEILING * state.ceiling)
    margins, doubts = state.scores(evidence) - np.reshape(thresholds, (-1, 1)), []
    for speaker in np.unique(segments.speakers):
        typical = np.median(margins[segments.speakers == speaker], axis=0)
        if typical.max() > 0 and (other := state.speakers[typical.argmax()]) != names[speaker]:
            doubts.append(f"the speech given for {names[speaker]} seems to be {other}'s")
    require(not doubts, f"{listed(doubts, 5)}; if that is not so, enrol with --force (force=True)")


def _subject(names: list[str]) -> str:
    return f"{names[0]} was" if len(names) == 1 else f"{listed(names, 3)} were"
