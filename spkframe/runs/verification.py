"""Runs on a trial list: learning from other speakers, and scoring every trial."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spkframe.base.errors import SpkframeError, require
from spkframe.base.text import counted
from spkframe.data.corpus import refuse_mixed_dimensions
from spkframe.data.recording import Recording
from spkframe.data.trials import TrialList, read_trials
from spkframe.features.engine import Engine
from spkframe.features.extraction import Speech, extract
from spkframe.features.frames import Frames
from spkframe.features.frontend import Frontend
from spkframe.recognition.state import State
from spkframe.runs.corpora import Corpora, Data, read_corpora
from spkframe.runs.results import Result
from spkframe.runs.verification_results import Verification
from spkframe.scoring.trials import TrialScorer
from spkframe.training.recipe import Recipe

REHEARSAL_FRAMES = (100, 2000, 40_000)
"""Of each made-up speaker that a model is tried on; the larger are for models of many kernels."""
log = logging.getLogger("spkframe")


class Lists(NamedTuple):
    """What a run learns from, and what it is tried on."""

    corpora: Corpora
    trials: TrialList


def read_lists(recipe: Recipe, data: Data) -> Lists:
    """With every check that needs no audio."""
    assert data.trials
    features = not recipe.frontend.reads_audio
    trials = read_trials(data.trials, data.trials_root, data.trials_enrol, features=features)
    _rehearse(recipe)
    corpora = read_corpora(data, features)
    learnt = [*corpora.train, *corpora.background]
    refuse_mixed_dimensions([*learnt, *trials.utterances])
    trials.refuse_overlap(learnt)
    return Lists(corpora, trials)


def run_trials(
    recipe: Recipe, data: Data, lists: Lists, folder: Path, settings: dict[str, Any]
) -> Result:
    """Train a recogniser of nobody, score the trials with it, and write the run's files."""
    began, (corpora, trials) = time.time(), lists
    with recipe.running() as recipe:
        recipe = recipe.fitted_to(corpora.train)
        train, others, tried = extract(
            [corpora.train, corpora.background, trials.utterances],
            recipe.frontend,
            recipe.engine,
            augmenter=recipe.augment,
            augmented=2,
            trains=False,
            skip_unreadable=data.skip_unreadable,
            cache=data.cache,
        )
        assert train and tried
        fit = recipe.fit_background(train.frames, train.utterances, others and others.frames)
        verification = verified(fit.recogniser.state, trials, tried, data.target_prior)
    training = fit.training
    figures = {
        "speakers": len(train.frames.names),
        "frames": train.frames.count,
        "parameters": fit.recogniser.model.size,
        "iterations": training.iterations,
        "iteration_seconds": training.history[-1]["seconds"] / max(1, training.iterations),
        "train_seconds": fit.seconds,
        "synthetic": False,
    }
    return verification.result(folder, began, figures, fit, settings)


def evaluate_on_trials(
    state: State, trials: TrialList, folder: Path | None, prior: float
) -> Result:
    """A saved model on trials. If it has no cohort, the speakers that it was trained on serve."""
    began, gallery, background = time.time(), state.gallery, state.background
    _require_enrolment(state)
    was_trained_on_them = background.provenance.trained_on is not None
    if was_trained_on_them:
        trials.refuse_speakers(gallery.speakers)
    if was_trained_on_them and not gallery.cohort:
        gallery = gallery.with_cohort(np.arange(len(gallery.speakers)))
    (tried,) = extract([trials.utterances], background.frontend, Engine(), trains=False)
    assert tried
    require(
        tried.frames.dims == background.dims,
        f"the trials' frames have {tried.frames.dims} dimensions, and the model takes "
        f"{background.dims}; use the features that it was trained on",
    )
    empty = State(background, gallery.only(np.arange(0)))
    return verified(empty, trials, tried, prior).result(folder, began)


def verified(empty: State, trials: TrialList, tried: Speech, prior: float) -> Verification:
    """The trials' scores. One with too little speech on a side scores 0, which is even odds."""
    background = empty.background
    places = np.full(len(trials.utterances), -1)
    places[tried.rows] = np.arange(len(tried.rows))
    place = places.tolist()
    members = [
        [place[row] for row in rows if place[row] >= 0] for rows in trials.enrolments.members
    ]
    is_heard = np.array([bool(rows) for rows in members])
    tested = places[trials.tests.first_members[trials.tests.of_trial]]
    has_speech = is_heard[trials.enrolments.of_trial] & (tested >= 0)
    require(has_speech.any(), "no trial has speech on both sides; check the recordings")

    enrolled, tested = (np.cumsum(is_heard) - 1)[trials.enrolments.of_trial], tested[has_speech]
    scorer = TrialScorer(empty.gallery, background.scorer, background.cohort)
    frames = tried.frames.encoded(background.encoder)
    found = scorer.scores(frames, [*filter(None, members)], enrolled[has_speech], tested)
    if background.calibration:
        found = background.calibration.llr(found, frames.seconds[tested])
    scores = np.full(len(trials), np.nan)
    scores[has_speech] = found
    if unheard := int(np.isnan(scores).sum()):
        log.warning("With too little speech on a side, %s scored 0.", counted(unheard, "trial"))
    scores = np.nan_to_num(scores)
    is_calibrated = background.calibration is not None
    return Verification(trials, scores, prior, is_calibrated, empty.gallery.cohort, unheard)


@dataclass
class _MadeUp(Frontend):
    """Stands in for the run's front-end, which cannot be fitted until audio is read."""

    def frames(self, recording: Recording) -> np.ndarray:
        return recording.vectors()


def _rehearse(recipe: Recipe) -> None:
    """Refuses a model that cannot enrol before audio is read, by trying one on made-up frames."""
    untrained = replace(recipe.algo, max_iter=0, restarts=1)
    small = Recipe(_MadeUp(), recipe.init, recipe.model, untrained, recipe.scorer, Engine())
    for length in REHEARSAL_FRAMES:
        with suppress(SpkframeError):  # what stops real training too is reported then
            state = small.fit_model(_made_up(length, 3)).recogniser.state
            break
    else:
        return
    _require_enrolment(state)


def _require_enrolment(state: State) -> None:
    require(
        not state.background.scorer.learns,
        "trials enrol new speakers, and this scorer is fitted to its own; use scorer=asnorm",
    )
    speech = _made_up(int(min(state.gallery.frames.max(initial=1), 2000)), state.background.dims)
    try:
        state.gallery.enrolled(["\0", "\0\0"], speech.encoded(state.background.encoder).gather())
    except SpkframeError as error:
        raise SpkframeError(
            f"trials enrol new speakers, and {str(error).partition(';')[0]}; "
            "use another, such as model=gmm, pmn, voiceprint or ivector"
        ) from None


def _made_up(length: int, dims: int) -> Frames:
    """Two speakers, in whole numbers so that any model takes them."""
    frames = np.random.default_rng(0).integers(100, size=(2, length, dims)).astype(float)
    return Frames.of(list(frames), [0, 1])
