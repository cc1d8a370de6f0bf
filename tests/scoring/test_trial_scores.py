"""Trials against the plain way to the same score: enrol one side alone, and score the other."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from helpers import clusters
from spkframe import Frames
from spkframe.scoring import trials
from spkframe.scoring.trials import TrialScorer
from spkframe.training.recipe import Recipe

MODELS = {
    "cosine": {},
    "plda": {},
    "ivector": {"model.kernels": 4, "model.rank": 5, "algo.max_iter": 2},
    "voiceprint": {"algo.max_iter": 2},
    "gmm": {"model.kernels": 3, "algo": "map", "algo.max_iter": 2},
    "pmn": {"model.kernels": 6, "algo.max_iter": 2},
    "sigma_pnn": {"model.shared": 3, "model.private": 2, "algo.max_iter": 2},
}
VOICES = clusters(speakers=18, frames=120)
MEMBERS = [[0], [3, 1], [2], [1, 4, 5]]
ENROLLED, TESTED = np.array([[0, 3, 1, 2, 0, 3, 1, 0], [5, 0, 2, 4, 1, 2, 5, 5]])


@pytest.mark.parametrize(
    ("model", "scorer"),
    [(model, "asnorm") for model in MODELS]
    + [("cosine", "raw"), ("cosine", "tnorm"), ("pmn", "bayes")],
)
def test_a_score_is_that_of_its_enrolment_alone(model, scorer, monkeypatch):
    recipe = Recipe.named(frontend="precomputed", model=model, scorer=scorer, **MODELS[model])
    empty = recipe.fit_background(Frames.of(VOICES[6:], range(12))).recogniser.state
    frames = Frames.of(VOICES[:6], [0] * 6).encoded(empty.background.encoder)

    def speech(rows):
        return frames.select(frames.spans.where(np.sort(rows))).gather()

    alone = [empty.enrolled(["one"], speech(rows)) for rows in MEMBERS]
    expected = [
        alone[n].scores(alone[n].evidence(speech([row])))[0, 0]
        for n, row in zip(ENROLLED, TESTED, strict=True)
    ]
    scoring = TrialScorer(empty.gallery, recipe.scorer, empty.background.cohort)
    assert_allclose(scoring.scores(frames, MEMBERS, ENROLLED, TESTED), expected, atol=2e-3)
    for name in ("TESTED_AT_ONCE", "ENROLLED_AT_ONCE", "AT_ONCE", "IN_MEMORY"):
        monkeypatch.setattr(trials, name, 2)
    fewer = scoring.scores(frames, MEMBERS, ENROLLED[:2:-1], TESTED[:2:-1])
    assert_allclose(fewer, expected[:2:-1], atol=2e-3)


def test_an_enrolment_that_is_too_short_for_the_model_spoils_no_other():
    recipe = Recipe.named(frontend="precomputed", model="gmm", model__kernels=8, scorer="asnorm")
    empty = recipe.fit_background(Frames.of(VOICES[6:], range(12))).recogniser.state
    frames = Frames.of([VOICES[0][:5], *VOICES[1:6]], [0] * 6).encoded(empty.background.encoder)
    scoring = TrialScorer(empty.gallery, recipe.scorer, empty.background.cohort)
    scores = scoring.scores(frames, MEMBERS, ENROLLED, TESTED)
    others = scoring.scores(frames, MEMBERS[1:], ENROLLED[ENROLLED > 0] - 1, TESTED[ENROLLED > 0])
    assert np.isnan(scores[ENROLLED == 0]).all()
    assert_allclose(scores[ENROLLED > 0], others, atol=2e-3, equal_nan=False)


def test_each_utterance_is_summarised_once(monkeypatch):
    recipe = Recipe.named(frontend="precomputed", model="cosine", scorer="raw")
    empty = recipe.fit_background(Frames.of(VOICES[6:], range(12))).recogniser.state
    kind, seen = type(empty.gallery.model), []
    summarise = kind.summarise
    monkeypatch.setattr(
        kind, "summarise", lambda self, shard: seen.extend(shard.lengths) or summarise(self, shard)
    )
    frames = Frames.of(VOICES[:6], [0] * 6).encoded(empty.background.encoder)
    TrialScorer(empty.gallery, recipe.scorer, None).scores(frames, MEMBERS, ENROLLED, TESTED)
    assert sorted(seen) == [len(voice) for voice in VOICES[:6]]
