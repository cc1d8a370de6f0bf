"""Where voices that a model has never met come from: a background corpus, or its own speakers."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from operator import attrgetter

import numpy as np

from spkframe.base.errors import SpkframeError, listed
from spkframe.contracts.scorer import Evidence, Scorer
from spkframe.features.frames import Frames
from spkframe.numerics.clustering import thinned
from spkframe.recognition.state import State
from spkframe.scoring.checked_thresholds import SHARED_OFFSET, USUAL_FAMILIARITY, CheckedThresholds
from spkframe.scoring.gallery import Gallery
from spkframe.scoring.resemblance import MOST_SPEAKERS, Colouring, Resemblance
from spkframe.scoring.threshold_table import FEWEST_TRIALS, FEWEST_VOICES, TOO_FEW, ThresholdTable
from spkframe.scoring.thresholds import ClosedSet, Thresholds

TRIAL_SECONDS = 2.0
TRIALS = 900
"""About how many trials a source of impostors gives."""
COHORT, COHORT_TRIALS = 50, 30
"""Most voices in the cohort, and most trials' worth of speech of each."""
MOST_HELD_OUT = 150
"""Background speakers who are kept from the model, to be impostors."""
DESCRIBED_TRIALS = 8
"""Most trials of each background speaker that a group's recordings are compared with."""
REFITS, ENOUGH_STRANGERS = 3, 25
"""A third of the speakers are left out in turn, until that many have played the stranger."""


def trials_of(frames: Frames, each: int | None = None) -> Frames:
    """Segments of about TRIAL_SECONDS: at most `each` of a speaker, or else about TRIALS in all."""
    spans = frames.cut(TRIAL_SECONDS)
    speakers, each = frames.speakers[spans.rows], each or -(-TRIALS // len(frames.names))
    rows = (np.flatnonzero(speakers == speaker) for speaker in range(len(frames.names)))
    kept = np.concatenate([own[:: -(-len(own) // each)] for own in rows])
    return frames.select(spans.where(np.sort(kept)))


def divide(background: Frames) -> tuple[Frames, Frames | None]:
    """Voices that the model may learn from, and up to half that are held out to be impostors."""
    speakers = np.arange(len(background.names))
    held_out = speakers[1 :: max(2, len(speakers) // MOST_HELD_OUT)]
    learnt = background.of_speakers(np.setdiff1d(speakers, held_out))
    return learnt, background.of_speakers(held_out) if len(held_out) else None


def with_cohort(state: State, background: Frames) -> State:
    """With background voices as nameless speakers, if the model can enrol them."""
    if state.background.scorer.tied_to_speakers:
        return state
    voices = background.of_speakers(thinned(np.arange(len(background.names)), COHORT))
    speech = trials_of(voices, COHORT_TRIALS).with_copies().encoded(state.background.encoder)
    names = [f"\0{name}" for name in voices.names]  # so that none is an enrolled speaker's
    with suppress(SpkframeError):
        return _nameless(state, state.gallery.enrolled(names, speech.gather())[0])
    gallery, refused = state.gallery, []
    for voice, own in speech.gather().by_speaker():
        try:
            gallery = gallery.enrolled([names[voice]], own)[0]
        except SpkframeError:
            refused.append(voices.names[voice])
    if gallery is state.gallery:
        return state
    logging.getLogger("spkframe").warning(
        "Left out of the cohort, as they have too little speech: %s", listed(refused)
    )
    return _nameless(state, gallery)


def _nameless(state: State, grown: Gallery) -> State:
    newcomers = np.arange(len(state.speakers), len(grown.speakers))
    return replace(state, gallery=grown.with_cohort(newcomers))


def thresholds_for(
    state: State,
    frames: Frames,
    held_out: Frames | None,
    background: Frames | None,
    refit: Callable[[Frames], State],
    rate: float,
) -> Thresholds | ClosedSet:
    """The thresholds of a state that was trained on these frames, or why it can have none.

    `held_out` is the part of the background that the state has not met.
    """
    speakers, cohort, sources = len(frames.names), state.gallery.cohort, {}
    if held_out and speakers + cohort >= FEWEST_VOICES:
        sources["background"] = [judged(state, trials_of(held_out))]
    if speakers >= FEWEST_VOICES:
        sources["own"] = from_own_speakers(state, frames, refit)
    trials = {name: sum(len(part.lengths) for part in parts) for name, parts in sources.items()}
    if enough := {name: sources[name] for name, count in trials.items() if count >= FEWEST_TRIALS}:
        table = ThresholdTable.fit(list(enough.values()), _scoring(state), speakers, rate)
        if not (background and cohort and "background" in enough):
            return replace(table, fewest=FEWEST_VOICES)
        rule = checked(state, table, enough["background"][0], background)
        own = trials_of(frames).encoded(state.background.encoder).gather()
        own = replace(own, speakers=cohort + own.speakers)
        rule = rule.after_enrolling(state.gallery, state.background.scorer, own)
        return replace(rule, has_own_impostors="own" in enough)
    if sources:
        return ClosedSet(
            f"a threshold takes {FEWEST_TRIALS} impostor trials of about 2 s, and there were "
            f"{max(trials.values())}; add speech, or more voices to data.background"
        )
    if cohort:
        return ClosedSet(f"data.background needs {2 * FEWEST_VOICES} speakers or more")
    if held_out:
        return ClosedSet(
            f"this model and scorer cannot enrol a background, so it takes {FEWEST_VOICES} speakers"
        )
    return ClosedSet(TOO_FEW, FEWEST_VOICES)


def checked(
    state: State, table: ThresholdTable, impostors: Evidence, background: Frames
) -> CheckedThresholds:
    """A table that rests on a background, made ready to check it against whoever is enrolled."""
    score, cohort = _scoring(state), impostors.cohort
    scores = score(impostors)
    named = scores[:, cohort:] if state.speakers else scores
    like_impostors = Evidence(scores[:, :cohort], np.ones(len(scores)), np.ones(cohort))
    cohort_table = ThresholdTable.fit([[like_impostors]], attrgetter("sums"), 1, table.false_accept)
    some = background.of_speakers(thinned(np.arange(len(background.names)), MOST_SPEAKERS))
    speech = trials_of(some, DESCRIBED_TRIALS).encoded(state.background.encoder)
    whole, unit = speech.gather(), scores[:, :cohort].std() + 1e-12
    resemblance, colouring = Resemblance.fit(whole), Colouring.fit(whole)
    familiarity = (named.mean() - scores[:, :cohort].mean()) / unit
    return CheckedThresholds(
        table.false_accept,
        table,
        cohort_table.raised(SHARED_OFFSET * unit),
        float(named.mean()),
        float(named.std()),
        resemblance,
        resemblance.nobody,
        colouring,
        colouring.nobody,
        float(familiarity) if state.speakers else USUAL_FAMILIARITY,
        rivalry=np.empty(0),
    )


def from_own_speakers(
    state: State, frames: Frames, refit: Callable[[Frames], State]
) -> list[Evidence]:
    """Each speaker plays the stranger to a model of the others."""
    if not (state.gallery.model.pools_speakers or state.background.scorer.tied_to_speakers):
        trials = trials_of(frames)
        evidence = judged(state, trials)
        others = np.arange(len(evidence.enrolled)) != evidence.cohort + trials.speakers[:, None]
        sums = evidence.sums[others].reshape(len(others), -1)
        return [replace(evidence, sums=sums, enrolled=evidence.enrolled[:-1])]
    speakers, parts = np.arange(len(frames.names)), []
    folds = min(REFITS, -(-ENOUGH_STRANGERS * REFITS // len(speakers)))
    trials = trials_of(frames, -(-TRIALS * REFITS // (folds * len(speakers))))
    for fold in range(folds):
        without = refit(frames.of_speakers(speakers[speakers % REFITS != fold]))
        parts.append(judged(without, trials.of_speakers(speakers[fold::REFITS])))
    return parts


def judged(state: State, trials: Frames) -> Evidence:
    """The evidence of trials, for `_scoring` to finish once its columns have been resampled."""
    evidence, scorer = (
        state.evidence(trials.encoded(state.background.encoder)),
        state.background.scorer,
    )
    return replace(evidence, sums=scorer.scores(evidence)) if _knows_columns(scorer) else evidence


def _scoring(state: State) -> Callable[[Evidence], np.ndarray]:
    scorer = state.background.scorer
    return attrgetter("sums") if _knows_columns(scorer) else scorer.scores


def _knows_columns(scorer: Scorer) -> bool:
    """Whether it treats each speaker in their own way, and so must be applied before resampling."""
    return scorer.tied_to_speakers or scorer.needs_cohort
