"""What diarising, grouping and auditing ask of a recogniser: embeddings, and names for clusters."""

import itertools
from collections.abc import Mapping, Sequence
from numbers import Integral

import numpy as np

from spkframe.base.errors import SpkframeError, require
from spkframe.base.progress import progress
from spkframe.contracts.scorer import Evidence
from spkframe.contracts.templates import TemplateModel
from spkframe.data.names import loosely
from spkframe.data.recording import Recording
from spkframe.features.frontend import TimedFrames
from spkframe.recognition.decisions import Decision
from spkframe.recognition.judging import Judge, refused
from spkframe.recognition.state import State

ONE_DEVIATION = 0.16
"""The share of a normal distribution that lies over one deviation above its mean."""
PRIOR_FOR_LEVEL, PRIOR_FOR_SPREAD = 2, 4
"""What a model expects of impostors' scores counts as this many scores from the audio at hand."""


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
    judge: Judge, count: int, spoken: Mapping[int, TimedFrames], apart: bool = False
) -> list[str]:
    """For each of `count` clusters, an enrolled name, or else "Speaker 1", "Speaker 2" and on.

    `spoken` has the clusters' speech. A name goes only to the one that it fits best if they are
    known to be `apart`, or if the model cannot reject strangers.
    """
    state, names = judge.state, dict[int, str]()
    if state.speakers and spoken:
        evidence = state.evidence(state.shard(list(spoken.values())))
        scores, clusters = state.scores(evidence), list(spoken)
        passed = scores.max(1) > _thresholds(judge, evidence, scores)
        for row in np.argsort(-scores.max(1)):
            name = state.speakers[scores[row].argmax()]
            is_taken = (apart or judge.threshold is None) and name in names.values()
            if passed[row] and not is_taken:
                names[clusters[row]] = name
    enrolled = {loosely(name) for name in state.speakers}
    free = (name for n in itertools.count(1) if loosely(name := f"Speaker {n}") not in enrolled)
    return [names.get(cluster) or next(free) for cluster in range(count)]


def _thresholds(judge: Judge, evidence: Evidence, scores: np.ndarray) -> np.ndarray | float:
    """The model's, moved to suit the audio at hand. `scores` are clusters × speakers.

    A room lowers all scores and draws them together. Every score but a cluster's best is an
    impostor's, so those show by how much.
    """
    if judge.threshold is None:
        return -np.inf
    usual, speakers = judge.threshold(evidence), scores.shape[1]
    if speakers == 1:
        return usual
    rule = judge.state.open_set_thresholds()
    middle, upper = (rule.to_verify(speakers, share, evidence) for share in (0.5, ONE_DEVIATION))
    others = np.sort(scores, 1)[:, :-1] - np.reshape(middle, (-1, 1))
    shift = others.sum() / (others.size + PRIOR_FOR_LEVEL)
    squares = others.size * others.var() / np.mean(upper - middle) ** 2
    spread = np.sqrt((squares + PRIOR_FOR_SPREAD) / (others.size - 1 + PRIOR_FOR_SPREAD))
    return middle + shift + spread * (usual - middle)
