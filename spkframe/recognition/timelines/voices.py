"""What diarising, grouping and auditing ask of a recogniser: embeddings, and names for clusters."""

from collections.abc import Sequence
from itertools import count
from numbers import Integral

import numpy as np

from spkframe.base.errors import SpkframeError, require
from spkframe.base.progress import progress
from spkframe.contracts.templates import TemplateModel
from spkframe.data.names import loosely
from spkframe.data.recording import Recording
from spkframe.features.frontend import TimedFrames
from spkframe.recognition.decisions import Decision
from spkframe.recognition.judging import Judge, refused
from spkframe.recognition.state import State

NAMED_AT_ONCE = 256
"""Clusters whose scores for all the enrolled speakers are held together."""


def embedder(state: State) -> TemplateModel:
    """The state's model, if it is one that tells apart voices that it has never heard."""
    model, frontend = state.gallery.model, state.background.frontend
    if not isinstance(model, TemplateModel) or frontend.sliding(1, 1) is frontend:
        raise SpkframeError(
            "only a pretrained model can sort voices that it does not know; leave the model out, "
            "or make one with `spkframe new` and enrol these speakers in it"
        )
    return model


def speech_in(
    state: State, recordings: Sequence[Recording]
) -> tuple[dict[int, TimedFrames], list[Decision]]:
    """The frames of the recordings that have speech, by index, and why the others are left out."""
    spoken, skipped = {}, []
    with progress("Listening", len(recordings), " recordings") as bar:
        for index, found in enumerate(state.reading(recordings)):
            if isinstance(found, Exception):
                skipped.append(refused(Decision(recordings[index].name), found))
            else:
                spoken[index] = found
            bar.update()
    if not spoken:
        example = "".join(f", such as {each.path}: {each.detail}" for each in skipped[:1])
        raise SpkframeError(f"give recordings of speech; none of these can be used{example}")
    return spoken, skipped


def embeddings(state: State, spoken: Sequence[TimedFrames]) -> np.ndarray:
    """Utterances × dimensions, of unit length."""
    model = embedder(state)
    return model.embed(model.summarise(state.shard(spoken)))


def namer(state: State, speakers: int | None = None, false_accept: float | None = None) -> Judge:
    """What `names_of` takes. It refuses a wrong model or option, before any audio is read."""
    embedder(state)
    is_count = speakers is None or (isinstance(speakers, Integral) and speakers >= 1)
    require(is_count, "the number of speakers must be a whole number, 1 or more; or leave it out")
    return Judge.identifying(state, rate=false_accept)


def names_of(
    judge: Judge, spoken: Sequence[TimedFrames], labels: np.ndarray, apart: bool = False
) -> list[str]:
    """For each cluster of utterances, an enrolled name, or else "Speaker 1", "Speaker 2" and on.

    A name goes only to the cluster that it fits best if the clusters are known to be `apart`, or
    if the model cannot reject strangers.
    """
    apart = apart or judge.threshold is None
    members: list[list[TimedFrames]] = [[] for _ in range(labels.max() + 1)]
    for label, utterance in zip(labels, spoken, strict=True):
        members[label].append(utterance)
    names: list[str | None] = [None] * len(members)
    if judge.state.speakers:
        decisions = _decisions(judge, [TimedFrames.joined(own) for own in members])
        taken = set()
        for label in np.argsort([-(each.score or 0) for each in decisions]):
            if not (apart and decisions[label].speaker in taken):
                names[label] = decisions[label].speaker
                taken.add(names[label])
    enrolled = {loosely(name) for name in judge.state.speakers}
    free = (name for n in count(1) if loosely(name := f"Speaker {n}") not in enrolled)
    return [name or next(free) for name in names]


def _decisions(judge: Judge, spoken: list[TimedFrames]) -> list[Decision]:
    state, decisions = judge.state, []
    for first in range(0, len(spoken), NAMED_AT_ONCE):
        some = spoken[first : first + NAMED_AT_ONCE]
        decisions += judge.decide(state.evidence(state.shard(some)), [Decision("")] * len(some))
    return decisions
