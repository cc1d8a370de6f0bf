import json
from dataclasses import dataclass

import numpy as np
import pytest

from helpers import write_voice, write_voices
from spkframe import Scorer, SpkframeError
from spkframe.data.transform import Transform
from spkframe.features.augmenter import Augmenter
from spkframe.runs.corpora import Data, read_corpora
from spkframe.runs.evaluation import evaluate
from spkframe.runs.findings import conclude
from spkframe.runs.saved import evaluate_saved
from spkframe.training.recipe import Recipe


@dataclass
class Constant(Scorer):
    def scores(self, evidence):
        return np.zeros(evidence.sums.shape)


@dataclass
class Gain(Transform):
    factor: float

    def __call__(self, samples, rng):
        return self.factor * samples


@dataclass
class Copying(Augmenter):
    def conditions(self):
        return {"copy": Gain(1), "mute": Gain(0)}


def outcome_of(train, scorer="tnorm", augment="none", **keys):
    data = Data(train=str(train), **keys)
    settings = {"model": "gmm", "model.kernels": 2, "false_accept": None}
    with Recipe.named(scorer=scorer, augment=augment, **settings).running() as recipe:
        outcome = evaluate(recipe, data, read_corpora(data))
    outcome.metrics["seconds"] = 0
    return outcome


@pytest.mark.parametrize(
    ("names", "takes", "scorer", "missing", "reason"),
    [
        ("a", 2, "tnorm", "accuracy", "one speaker"),
        ("ab", 4, "tnorm", "eer", "two speakers"),
        ("abc", 2, Constant(), "accuracy", "every speaker the same"),
        ("abc", 1, "tnorm", "accuracy", "one short recording"),
    ],
)
def test_a_figure_that_means_nothing_is_withheld(names, takes, scorer, missing, reason, tmp_path):
    outcome = outcome_of(write_voices(tmp_path / "voices", names, takes), scorer)
    summary = conclude(outcome, tmp_path / "run", {"model": "gmm", "algo": "em"}).summary
    figures = json.loads((tmp_path / "run/metrics.json").read_text())
    assert figures[missing] is figures["eer"] is figures["min_dcf"] is None
    assert (figures["accuracy"] is None) == (missing == "accuracy")
    for text in (summary, (tmp_path / "run/report.html").read_text("utf-8")):
        assert reason in text and "EER" not in text
    assert reason in figures["withheld"][missing]


def test_two_speakers_have_an_eer_under_another_scorer(tmp_path):
    assert outcome_of(write_voices(tmp_path, "ab"), "bayes").metrics["eer"] == 0


def test_each_fold_is_tested_under_each_condition(voices):
    outcome = outcome_of(voices, folds=2, max_speakers=5, conditions=["noise", "phone"])
    assert list(outcome.metrics["tests"]) == ["test", "noise", "phone"]
    clean, phone = outcome.trials["test"], outcome.trials["phone"]
    assert [(t.row, t.fold) for t in phone] == [(t.row, t.fold) for t in clean]
    assert not any(np.allclose(a.scores, b.scores) for a, b in zip(clean, phone, strict=True))
    by_fold = [
        np.mean([t.scores.argmax() == t.truth for t in phone if t.fold == n]) for n in (0, 1)
    ]
    assert outcome.metrics["tests"]["phone"]["fold_accuracy"] == pytest.approx(by_fold)


def test_a_condition_degrades_only_the_held_out_end_of_a_file(tmp_path):
    for voice in range(3):
        write_voice(tmp_path / f"{voice}/all.wav", voice, 0, seconds=16)
    outcome = outcome_of(tmp_path, augment=Copying(), conditions=["copy", "mute"])
    trials, mute = outcome.trials, outcome.metrics["tests"]["mute"]
    assert (mute["accuracy"], mute["no_speech"]) == (None, 3)
    assert len(trials["test"]) == 3
    for clean, copy in zip(trials["test"], trials["copy"], strict=True):
        assert clean.part and copy.frames == pytest.approx(clean.frames, rel=0.15)


def test_a_stranger_is_left_out_of_the_background(tmp_path):
    for folder, name, voice in [("train", "a", 0), ("others", "x", 1), ("others", "y", 2)]:
        write_voice(tmp_path / folder / name / "0.wav", voice, 0, 1)
    write_voice(tmp_path / "strangers/x/1.wav", 1, 1, 1)
    paths = {"train": "train", "background": "others", "strangers": "strangers"}
    data = Data(**{key: str(tmp_path / name) for key, name in paths.items()})
    assert [each.speaker for each in read_corpora(data).background] == ["y"]
    write_voice(tmp_path / "strangers/y/1.wav", 2, 1, 1)
    with pytest.raises(SpkframeError, match="give other voices"):
        read_corpora(data)


def test_a_saved_model_takes_those_it_does_not_know_for_strangers(voices):
    recogniser = outcome_of(voices, max_speakers=4).recogniser
    figures = evaluate_saved(recogniser, voices).metrics
    assert (figures["trials"], figures["strangers"], figures["accuracy"]) == (16, 40, 1)
