"""What seems wrong with a corpus's labels."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from spkframe.base.threads import single_threaded_blas
from spkframe.data.arguments import corpus
from spkframe.numerics.compile_budget import small_job
from spkframe.numerics.linkage import nearest, renumbered
from spkframe.recognition.decisions import Decision
from spkframe.recognition.state import State
from spkframe.recognition.timelines import voices
from spkframe.recognition.timelines.clustering import Clusters, threshold_for_recordings

MARGIN = 0.1
"""By which a recording's mean cosine with another name's must pass that with its own name's."""
FOREIGN = 0.45
"""Of a name's cohesion: a recording with a lower mean cosine fits it in no way."""
COHESIONS = 0.5, 0.65
"""Those of one voice. A name with more holds one session, and one with less holds mistakes."""
DOUBTED_WEIGHT = 1e-3
"""Of a doubted recording in its name's mean. It counts only if all the others are doubted too."""


class Misfiled(NamedTuple):
    """A recording that does not sound like the others under its name."""

    path: str
    speaker: str
    """The name that it is filed under."""
    candidate: str | None
    """Whose it seems to be; None if nobody's in the corpus."""
    own_score: float
    """Its mean cosine with the other recordings of `speaker`."""
    score: float | None
    """The same, with those of `candidate`."""


class OneVoice(NamedTuple):
    """Two names that seem to be one person."""

    speakers: tuple[str, str]
    score: float
    """The mean cosine between their recordings."""


@dataclass(frozen=True)
class Audit:
    """What seems wrong with a corpus, the surest first."""

    checked: int
    """Recordings."""
    misfiled: tuple[Misfiled, ...]
    one_voice: tuple[OneVoice, ...]
    skipped: tuple[Decision, ...]
    """The recordings that have no speech or cannot be read, and why."""


def audit(state: State, data: Any, *, rate: int | None = None, pattern: str | None = None) -> Audit:
    """Check the labels of a corpus, given as `train` takes it. Nothing in it is changed."""
    voices.embedder(state)
    found = corpus(data, rate, pattern, features=False, allow_twins=True)
    with single_threaded_blas(), small_job():
        spoken, skipped = voices.speech_in(state, [each.recording for each in found])
        vectors = voices.embeddings(state, list(spoken.values()))
        paths = [found[index].recording.name for index in spoken]
        misfiled, pairs = findings(vectors, [found[index].speaker for index in spoken], paths)
    return Audit(len(spoken), tuple(misfiled), tuple(pairs), tuple(skipped))


def findings(
    vectors: np.ndarray, speakers: list[str], paths: list[str]
) -> tuple[list[Misfiled], list[OneVoice]]:
    """From each recording's embedding, name and path.

    Names are linked into voices, and recordings are compared with those. Each round leaves the
    recordings that the last one doubted out of the means.
    """
    names = list(places := {name: place for place, name in enumerate(dict.fromkeys(speakers))})
    filed, threshold = (
        np.array([places[name] for name in speakers]),
        threshold_for_recordings(vectors),
    )
    weights = np.ones(len(vectors))
    for _ in range(3):
        by_name = Clusters(vectors, weights, filed)
        voice_of = by_name.joined(believed=COHESIONS)
        by_voice = Clusters(vectors, weights, voice_of[filed])
        own, company = by_voice.fits()
        rivals, theirs = nearest(vectors, by_voice.means, by_voice.labels)
        is_anothers = theirs > np.maximum(threshold, own + MARGIN)
        is_foreign = (own < FOREIGN * by_voice.cohesion[by_voice.labels]) & (company >= 2)
        doubted = (is_anothers | is_foreign) & (company > 0)
        # If most of a name's recordings are one rival's, it is the name that is wrong.
        routes = renumbered(filed * len(names) + rivals)
        is_usual = 2 * np.bincount(routes, is_anothers)[routes] > np.bincount(filed)[filed]
        weights = np.where(doubted & ~(is_anothers & is_usual), DOUBTED_WEIGHT, 1)
    members = [np.flatnonzero(voice_of == voice) for voice in range(voice_of.max() + 1)]
    misfiled = []
    for row in sorted(np.flatnonzero(doubted), key=lambda row: own[row] - theirs[row]):
        whose = names[max(members[rivals[row]], key=by_name.totals.__getitem__)]
        candidate, score = (whose, float(theirs[row])) if is_anothers[row] else (None, None)
        misfiled.append(Misfiled(paths[row], speakers[row], candidate, float(own[row]), score))
    pairs = [
        OneVoice((names[first], names[other]), float(by_name.means[first] @ by_name.means[other]))
        for first, *others in members
        for other in others
    ]
    return misfiled, sorted(pairs, key=lambda pair: -pair.score)
