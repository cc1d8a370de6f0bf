"""Where voices that a model has never met come from: a background corpus, or its own speakers."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from spkframe.calibration import Impostors
from spkframe.contracts import Evidence
from spkframe.errors import SpkframeError
from spkframe.frames import Frames, Shard
from spkframe.recogniser import Recogniser

PIECE = 200
"""Frames in a trial: about two seconds of speech."""
TRIALS = 900
COHORT, COHORT_FRAMES = 50, 6000
REFITS = 3


def pieces(frames: Frames) -> Frames:
    """About TRIALS trials, spread evenly over the speakers."""
    spans = frames.spans.cut(PIECE)
    speakers, each = frames.speakers[spans.rows], -(-TRIALS // len(frames.names))
    rows = (np.flatnonzero(speakers == speaker) for speaker in range(len(frames.names)))
    kept = np.concatenate([own[:: -(-len(own) // each)] for own in rows])
    return frames.select(spans.where(np.sort(kept)))


def cohort_speakers(background: Frames) -> np.ndarray:
    """Up to half of the background; the rest stay unknown, to act as impostors."""
    count = min(COHORT, len(background.names) // 2)
    return np.arange(count) * len(background.names) // max(count, 1)


def with_cohort(recogniser: Recogniser, background: Frames) -> Recogniser:
    """With background voices as nameless speakers, if the model can enrol them."""
    chosen, named = cohort_speakers(background), len(recogniser.speakers)
    if not len(chosen) or recogniser.scorer.learns:
        return recogniser
    samples = background.samples_by_speaker(chosen, COHORT_FRAMES)
    lengths, columns = np.array([len(sample) for sample in samples]), named + np.arange(len(chosen))
    try:
        model = recogniser.model.enrol(
            Shard(recogniser.encoder(np.concatenate(samples)), lengths, columns)
        )
        model = model.only(np.append(columns, np.arange(named)))
    except SpkframeError:
        return recogniser
    return replace(recogniser, model=model, enrolled=np.append(lengths, recogniser.enrolled))


def from_background(recogniser: Recogniser, background: Frames) -> list[Impostors]:
    enrolled = cohort_speakers(background)[: recogniser.cohort]
    unknown = background.of_speakers(np.setdiff1d(np.arange(len(background.names)), enrolled))
    return [_judged(recogniser, pieces(unknown))]


def from_own_speakers(
    recogniser: Recogniser, frames: Frames, refit: Callable[[Frames], Recogniser]
) -> list[Impostors]:
    """Each speaker plays the stranger to a model of the others."""
    if not (recogniser.model.pools_speakers or recogniser.scorer.learns):
        trials = pieces(frames)
        evidence, cohort = _judged(recogniser, trials)
        others = np.arange(len(evidence.enrolled)) != cohort + trials.speakers[:, None]
        sums = evidence.sums[others].reshape(len(others), -1)
        return [Impostors(Evidence(sums, evidence.lengths, evidence.enrolled[:-1]), cohort)]
    speakers, trials, parts = np.arange(len(frames.names)), pieces(frames), []
    for fold in range(REFITS):
        without = refit(frames.of_speakers(speakers[speakers % REFITS != fold]))
        parts.append(_judged(without, trials.of_speakers(speakers[fold::REFITS])))
    return parts


def _judged(recogniser: Recogniser, trials: Frames) -> Impostors:
    """A scorer that is tied to its speakers is applied here, before columns are resampled."""
    evidence = recogniser.evidence(trials.encoded(recogniser.encoder))
    if recogniser.scorer.learns:
        evidence = replace(evidence, sums=recogniser.scorer.scores(evidence))
    return Impostors(evidence, recogniser.cohort)
