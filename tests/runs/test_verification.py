import json
import shutil
from itertools import combinations

import numpy as np
import pytest
import soundfile
from sklearn.metrics import roc_curve

from helpers import spkframe, write_voice
from spkframe import SpkframeError, load
from spkframe.cli import parsing
from spkframe.cli.verbs import evaluate as _verb  # noqa: F401 (it registers the verb)
from spkframe.runs.corpora import Data
from spkframe.runs.measuring import evaluate
from spkframe.runs.verification import read_lists, run_trials
from spkframe.training.recipe import Recipe

IVECTOR = {"model": "ivector", "model.kernels": 8, "model.rank": 10, "augment": "none"}


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    """Every pair of three takes of four voices that are not among `voices`."""
    folder = tmp_path_factory.mktemp("trials")
    takes = {
        f"new{voice}/{take}.wav": (voice, take) for voice in range(20, 24) for take in range(3)
    }
    for name, (voice, take) in takes.items():
        write_voice(folder / name, voice, take)
    lines = [f"{takes[a][0] == takes[b][0]:d} {a} {b}\n" for a, b in combinations(takes, 2)]
    (folder / "all.txt").write_text("".join(lines))
    return folder / "all.txt"


def tried(folder, train, trials, data=None, **settings):
    recipe = Recipe.named(**{"scorer": "asnorm", **settings})
    data = Data(train=str(train), trials=str(trials), **(data or {}))
    return run_trials(recipe, data, read_lists(recipe, data), folder, {})


def scores_in(folder):
    lines = map(str.split, (folder / "scores.txt").read_text().splitlines())
    return {(a, b): float(score) for a, b, score in lines}


@pytest.fixture(scope="module")
def finished(voices, listed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    tried(folder, voices, listed, **IVECTOR)
    return folder


def test_the_figures_are_those_of_the_scores_file(finished, listed):
    lines, scores = [line.split() for line in listed.read_text().splitlines()], scores_in(finished)
    assert list(scores) == [(a, b) for _, a, b in lines]
    figures = json.loads((finished / "metrics.json").read_text())["verification"]
    false_accept, hit, _ = roc_curve([int(line[0]) for line in lines], list(scores.values()))
    assert figures["min_dcf"] == pytest.approx((1 - hit + 99 * false_accept).min())
    assert (figures["speakers"], figures["targets"], figures["calibrated"]) == (4, 12, True)
    assert figures["eer_interval"][0] <= figures["eer"] <= figures["eer_interval"][1]
    assert figures["eer"] < 0.3 and load(finished / "model.spk").speakers == ()
    assert "<svg" in (finished / "report.html").read_text()


def test_removing_and_reordering_trials_changes_no_score(finished, voices, listed, tmp_path):
    fewer = [line[2:] for line in listed.read_text().splitlines(keepends=True)[::-7]]
    (tmp_path / "fewer").write_text("".join(fewer))
    result = tried(tmp_path, voices, tmp_path / "fewer", {"trials_root": listed.parent}, **IVECTOR)
    scores, before = scores_in(tmp_path), scores_in(finished)
    assert scores == pytest.approx({pair: before[pair] for pair in scores}, abs=1e-3)
    assert len(scores) == 10 and "eer" not in result.metrics["verification"]


def test_ivectors_on_dask_give_the_same_scores(finished, voices, listed, tmp_path):
    tried(tmp_path, voices, listed, engine="dask", engine__workers=1, **IVECTOR)
    assert scores_in(tmp_path) == pytest.approx(scores_in(finished), abs=1e-3)


def test_a_saved_model_gives_its_runs_scores(finished, listed, tmp_path, capsys):
    arguments = ["evaluate", str(finished / "model.spk"), str(listed), "--json", "--out"]
    assert parsing.run([*arguments, str(tmp_path)]) == 0
    assert scores_in(tmp_path) == pytest.approx(scores_in(finished), abs=1e-3)
    assert json.loads(capsys.readouterr().out)["verification"]["trials"] == 66
    with pytest.raises(SpkframeError, match="holds a run"):
        parsing.run([*arguments, str(finished)])


def test_a_model_without_a_cohort_uses_its_speakers(default_model, voices, listed, tmp_path):
    figures = evaluate(default_model, listed)["verification"]
    assert (figures["cohort"], figures["calibrated"]) == (14, False) and figures["eer"] < 0.3
    assert evaluate(default_model, voices)["accuracy"] > 0.9
    (tmp_path / "own").write_text("0 speaker1/0.wav speaker2/0.wav")
    with pytest.raises(SpkframeError, match="speaker1, speaker2"):
        evaluate(default_model, tmp_path / "own", trials_root=voices)


def test_silence_is_even_odds_and_adds_nothing_to_an_enrolment(finished, listed, tmp_path):
    shutil.copytree(listed.parent / "new20", tmp_path, dirs_exist_ok=True)
    soundfile.write(tmp_path / "silent.wav", np.zeros(16_000), 16_000)
    (tmp_path / "spk2utt").write_text("padded silent.wav 0.wav\nboth 0.wav 1.wav")
    sides = ["silent.wav 2.wav", "0.wav silent.wav", "padded 2.wav", "both 2.wav"]
    (tmp_path / "list").write_text("\n".join(sides))
    model, enrol = finished / "model.spk", tmp_path / "spk2utt"
    figures = evaluate(model, tmp_path / "list", tmp_path / "out", trials_enrol=enrol)
    *silent, padded, both = scores_in(tmp_path / "out").values()
    assert silent == [0, 0] and figures["verification"]["no_speech"] == 2
    assert padded == pytest.approx(scores_in(finished)["new20/0.wav", "new20/2.wav"], abs=1e-3)
    assert abs(both - padded) > 0.01


@pytest.mark.parametrize(
    "settings",
    [{"model": "schmm"}, {"model": "gmm", "model.covariance": "tied"}, {"scorer": "linear"}],
)
def test_what_cannot_enrol_is_refused_before_any_audio(settings, voices, listed, monkeypatch):
    monkeypatch.delattr("spkframe.data.recording.Recording._decoder")
    with pytest.raises(SpkframeError, match="trials enrol new speakers"):
        read_lists(Recipe.named(**settings), Data(train=str(voices), trials=str(listed)))


def test_the_experiment_compares_its_arms(voices, listed, tmp_path):
    arms = "+arm=verify_sigma_pnn,verify_ivector"
    data = f"data.train={voices}", f"data.trials={listed}"
    extra = "algo.max_iter=2", "tracking=none", "hydra.sweep.dir=sweep"
    done = spkframe("+experiment=verification", arms, *data, *extra, cwd=tmp_path)
    header, *rows = (tmp_path / "sweep" / "comparison.csv").read_text().splitlines()
    assert "cllr" in header and len(rows) == 2 and done.stdout.count("EER ") >= 2
