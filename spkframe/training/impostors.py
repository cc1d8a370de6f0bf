"""Where voices that a model has never met come from: a background corpus, or its own speakers."""

from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter

import numpy as np

from spkframe.base.errors import SpkframeError
from spkframe.contracts.scorer import Evidence
from spkframe.features.frames import Frames
from spkframe.features.shard import Shard
from spkframe.numerics.clustering import thinned
from spkframe.recognition.recogniser import Recogniser
from spkframe.scoring.thresholds import (
    FEWEST_TRIALS,
    FEWEST_VOICES,
    TOO_FEW,
    Calibration,
    Impostors,
)

PIECE = 200
"""Frames in a trial: about two seconds of speech."""
TRIALS = 900
COHORT, COHORT_FRAMES = 50, 6000
UNMET = 150
REFITS = 3


def pieces(frames: Frames) -> Frames:
    """About TRIALS trials, spread evenly over the speakers."""
    spans = frames.spans.cut(PIECE)
    speakers, each = frames.speakers[spans.rows], -(-TRIALS // len(frames.names))
    rows = (np.flatnonzero(speakers == speaker) for speaker in range(len(frames.names)))
    kept = np.concatenate([own[:: -(-len(own) // each)] for own in rows])
    return frames.select(spans.where(np.sort(kept)))


def divide(background: Frames) -> tuple[Frames, Frames | None]:
    """Voices that the model may learn from, and up to half that it must not, to be impostors."""
    speakers = np.arange(len(background.names))
    unmet = speakers[1 :: max(2, len(speakers) // UNMET)]
    met = background.of_speakers(np.setdiff1d(speakers, unmet))
    return met, background.of_speakers(unmet) if len(unmet) else None


def with_cohort(recogniser: Recogniser, background: Frames) -> Recogniser:
    """With background voices as nameless speakers, if the model can enrol them."""
    if recogniser.scorer.learns:
        return recogniser
    chosen, named = thinned(np.arange(len(background.names)), COHORT), len(recogniser.speakers)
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


def calibrate(
    recogniser: Recogniser,
    frames: Frames,
    unmet: Frames | None,
    refit: Callable[[Frames], Recogniser],
    rate: float,
) -> None:
    """Give the recogniser its thresholds, or a note of why it can have none."""
    speakers, sources = len(frames.names), []
    if unmet and speakers + recogniser.cohort >= FEWEST_VOICES:
        sources.append([_judged(recogniser, pieces(unmet))])
    if speakers >= FEWEST_VOICES:
        sources.append(from_own_speakers(recogniser, frames, refit))
    trials = [sum(len(part.evidence.lengths) for part in parts) for parts in sources]
    if enough := [parts for parts, n in zip(sources, trials, strict=True) if n >= FEWEST_TRIALS]:
        score = attrgetter("sums") if recogniser.scorer.learns else recogniser.scorer.scores
        recogniser.calibration = Calibration.fit(enough, score, speakers, rate)
    elif sources:
        recogniser.notes["closed_set"] = (
            f"a threshold takes {FEWEST_TRIALS} impostor trials of about 2 s, and there were "
            f"{max(trials)}; add speech, or more voices to data.background"
        )
    elif recogniser.cohort:
        recogniser.notes["closed_set"] = (
            f"data.background needs {2 * FEWEST_VOICES} speakers or more"
        )
    elif unmet:
        recogniser.notes["closed_set"] = (
            f"this model and scorer cannot enrol a background, so it takes {FEWEST_VOICES} speakers"
        )
    else:
        recogniser.notes["closed_set"] = TOO_FEW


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
