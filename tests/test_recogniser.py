import json
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import spkframe
from helpers import write_voice
from spkframe import SpkframeError, pieces, storage
from spkframe.data.demo import speak
from spkframe.sklearn import SpeakerClassifier

FIXTURES = Path(__file__).parent / "fixtures"
ENROLLING = [
    {},
    {"model": "gmm", "model.kernels": 4},
    {"model": "gmm", "model.kernels": 4, "algo": "map"},
    {"model": "pmn", "model.kernels": 128},
    {"model": "sigma_pnn", "model.private": 2, "model.beta_rule": "kernels"},
    {"model": "parzen", "model.max_kernels": 200},
]


def clip(voice, take=9, seconds=3.0):
    return speak(voice, take, seconds), 16_000


def test_arrays_and_files_get_the_same_decision(default_model, tmp_path):
    model = spkframe.load(default_model)
    samples, rate = soundfile.read(write_voice(tmp_path / "a.wav", 3, 9))
    decisions = [
        model.identify(tmp_path / "a.wav"),
        model.identify(samples, rate=rate),
        model.identify((samples, rate), top=3),
    ]
    assert [decision.speaker for decision in decisions] == ["speaker3"] * 3
    assert [decision.score for decision in decisions] == pytest.approx([decisions[0].score] * 3)
    assert [score for _, score in decisions[2].ranking] == sorted(
        dict(decisions[2].ranking).values(), reverse=True
    )
    assert "sample rate" in model.identify(samples).detail


def test_recordings_judged_together_keep_their_own_results(default_model, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_SECONDS", 3)
    monkeypatch.setattr(pieces, "HELD_FRAMES", 400)
    model, silence = spkframe.load(default_model), np.zeros(48_000, np.float32)
    paused = np.concatenate([clip(5)[0], silence, clip(5, take=8)[0]])
    broken = np.concatenate([clip(6)[0], 1e30 * clip(6)[0]])
    audio = [clip(1), silence, paused, spkframe.Recording(Path("gone.wav")), broken, clip(2)]
    together = list(model.identify_all(audio, rate=16_000))
    assert [decision.speaker or decision.reason for decision in together] == [
        *("speaker1", "no_speech", "speaker5"),
        *("unreadable", "unreadable", "speaker2"),
    ]
    alone = [model.identify(each, rate=16_000).score for each in audio]
    assert [decision.score for decision in together] == pytest.approx(alone, abs=1e-4)
    halves = [model.likelihoods(clip(5, take))["speaker5"] for take in (9, 8)]
    assert model.likelihoods(paused, rate=16_000)["speaker5"] == pytest.approx(sum(halves), 1e-4)


def test_verification(default_model):
    model = spkframe.load(default_model)
    assert model.verify("speaker3", clip(3))
    assert sum(bool(model.verify("speaker3", clip(voice))) for voice in range(14)) <= 3
    assert (
        model.verify("speaker3", clip(3), false_accept=0.01).threshold
        > model.verify("speaker3", clip(3)).threshold
    )
    with pytest.raises(SpkframeError, match="did you mean speaker"):
        model.verify("speakr3", clip(3))


@pytest.mark.parametrize("settings", ENROLLING, ids=str)
def test_enrolment_and_removal_leave_the_others_alone(voices, settings, tmp_path):
    model = spkframe.train(voices, false_accept=None, **settings)
    before = model.likelihoods(clip(2))
    model.save(tmp_path / "before.spk")
    assert spkframe.load(tmp_path / "before.spk").likelihoods(clip(2)) == before

    model.enrol("Zoë", [clip(20, take) for take in range(4)])
    assert model.identify(clip(20)).speaker == "Zoë"
    known = model.likelihoods(clip(21))["Zoë"]
    model.enrol("Zoë", [clip(21, take) for take in range(4)])
    assert model.likelihoods(clip(21))["Zoë"] > known
    assert "Zoë" in dict(model.identify(clip(20), top=2).ranking)
    assert {name: model.likelihoods(clip(2))[name] for name in before} == pytest.approx(
        before, rel=1e-4, abs=1e-3
    )

    model.remove("Zoë").save(tmp_path / "after.spk")
    assert (tmp_path / "after.spk").read_bytes() == (tmp_path / "before.spk").read_bytes()


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "poe", "algo.max_iter": 2},
        {"scorer": "linear"},
        {"model": "gmm", "model.kernels": 2, "model.covariance": "tied"},
    ],
    ids=str,
)
def test_what_cannot_enrol_names_retraining(voices, settings):
    model = spkframe.train(voices, **settings)
    with pytest.raises(SpkframeError, match="retrain"):
        model.enrol("new", clip(20))
    assert len(model.speakers) == 14
    assert model.identify(clip(1)).threshold is not None


def test_a_bad_recording_stops_an_enrolment_whole(default_model):
    model = spkframe.load(default_model)
    with pytest.raises(SpkframeError, match=r"missing\.wav"):
        model.enrol("new", [clip(20), "missing.wav"])
    assert "new" not in model.speakers


def test_few_speakers_are_closed_set_until_given_a_background():
    few = {
        name: [clip(voice, take) for take in range(3)]
        for voice, name in enumerate(["007", "NA", "李"])
    }
    closed = spkframe.train(few)
    assert "data.background" in closed.closed_set_reason
    assert (closed.identify(clip(0)).speaker, closed.identify(clip(0)).threshold) == ("007", None)
    with pytest.raises(SpkframeError, match=r"data\.background"):
        closed.verify("NA", clip(1))
    model = spkframe.train(few, background={voice: clip(voice, 0, 5) for voice in range(100, 160)})
    assert model.identify(clip(2)).speaker == "李"
    strangers = list(model.identify_all([clip(voice) for voice in range(30, 60)]))
    assert sum(map(bool, strangers)) <= 6
    assert all(decision.candidate in few for decision in strangers)


def test_the_threshold_follows_the_number_of_speakers(default_model):
    model = spkframe.load(default_model)
    before = model.info()["identify_threshold"]
    assert model.enrol("new", clip(20)).info()["identify_threshold"] > before
    for name in model.speakers[:4]:
        model.remove(name)
    assert "data.background" in model.closed_set_reason


def test_windows_follow_the_speakers(default_model):
    samples = np.concatenate(
        [clip(1, seconds=4)[0], np.zeros(32_000, np.float32), clip(5, seconds=2)[0]]
    )
    windows = spkframe.load(default_model).identify_all(
        samples, rate=16_000, window=2, closed_set=True
    )
    expected = [(0, "speaker1"), (2, "speaker1"), (4, "no_speech"), (6, "speaker5")]
    assert [(each.start, each.speaker or each.reason) for each in windows] == expected


def test_three_hours_are_scored_in_bounded_memory(default_model, tmp_path):
    minute = clip(4, seconds=60)[0]
    with soundfile.SoundFile(tmp_path / "long.wav", "w", 16_000, 1) as file:
        for _ in range(180):
            file.write(minute)
    model = spkframe.load(default_model)
    tracemalloc.start()
    decision, peak = model.identify(tmp_path / "long.wav"), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    (tmp_path / "long.wav").unlink()
    assert decision.speaker == "speaker4"
    assert peak < 150e6  # the samples alone would take 690 MB


@pytest.mark.parametrize("name", ["voiceprint", "sigma_pnn", "map", "poe_linear", "schmm"])
def test_models_of_format_1_still_open(name):
    model = spkframe.load(FIXTURES / f"format1-{name}.spk")
    assert model.identify(clip(1), closed_set=True).speaker == "voice1"
    if name in ("voiceprint", "sigma_pnn", "map"):
        assert (
            model.enrol("new", clip(20, 0, 8)).identify(clip(20), closed_set=True).speaker == "new"
        )


@given(st.data())
def test_a_cut_or_altered_file_is_refused(tmp_path_factory, data):
    content = (FIXTURES / "format1-sigma_pnn.spk").read_bytes()
    at, path = (
        data.draw(st.integers(0, len(content) - 1)),
        tmp_path_factory.getbasetemp() / "bad.spk",
    )
    path.write_bytes(
        content[:at]
        + data.draw(st.sampled_from([b"", bytes([content[at] ^ 0x55]) + content[at + 1 :]]))
    )
    with pytest.raises(SpkframeError, match="cannot load"):
        spkframe.load(path)


def test_foreign_newer_and_boastful_files_are_refused(tmp_path, monkeypatch):
    path, header = (
        tmp_path / "a.spk",
        json.dumps({"0": {"dtype": "F32", "shape": [2**40], "data_offsets": [0, 2**42]}}),
    )
    path.write_bytes(struct.pack("<Q", len(header)) + header.encode())
    with pytest.raises(SpkframeError, match="truncated"):
        spkframe.load(path)
    save_file({"weights": np.ones(3)}, path)
    with pytest.raises(SpkframeError, match="not a spkframe model"):
        spkframe.load(path)
    with monkeypatch.context() as future:
        future.setattr(storage, "FORMAT", 2)
        storage.write(path, {})
    with pytest.raises(SpkframeError, match="upgrade spkframe"):
        spkframe.load(path)


def test_a_file_can_name_only_registered_classes(tmp_path, monkeypatch):
    monkeypatch.setattr(
        storage,
        "flatten",
        lambda *_: {"type": "os.mkdir", "fields": {"path": str(tmp_path / "ran")}},
    )
    storage.write(tmp_path / "a.spk", None)
    with pytest.raises(SpkframeError, match=r"os\.mkdir; install"):
        spkframe.load(tmp_path / "a.spk")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "nope"},
        {"model.nope": 1},
        {"nope": 1},
        {"model.kernels": "8"},
        {"model": "poe", "algo": "gem"},
    ],
    ids=str,
)
def test_wrong_settings_are_refused_before_any_audio(settings):
    with pytest.raises(SpkframeError, match=r"choose from|use algo=cd|takes int"):
        spkframe.train("missing", **settings)


def test_the_adapter_in_a_pipeline_and_a_grid_search():
    x, y = load_iris(return_X_y=True, as_frame=True)
    pipeline = make_pipeline(StandardScaler(), SpeakerClassifier(model="pmn"))
    search = GridSearchCV(pipeline, {"speakerclassifier__model__kernels": [1, 6]}).fit(
        x, y.map(dict(enumerate("abc")))
    )
    assert search.best_params_ == {"speakerclassifier__model__kernels": 6}
    assert search.best_score_ > 0.8
    assert set(search.predict(x)) == set("abc")
    with pytest.raises(ValueError, match="feature names"):
        SpeakerClassifier().fit(x, y).predict(x[x.columns[::-1]])
    assert cross_val_score(clone(SpeakerClassifier()), x, y).mean() > 0.8


def test_the_adapter_takes_paths(voices):
    paths = sorted(voices.glob("speaker[12]/*.wav"))
    scores = cross_val_score(
        SpeakerClassifier(), paths, [path.parent.name for path in paths], cv=2, scoring="roc_auc"
    )
    assert scores.tolist() == [1, 1]


def test_enrolled_speakers_are_left_out_of_the_background(caplog):
    few = {name: [clip(voice, take) for take in range(3)] for voice, name in enumerate("abc")}
    others = {voice: clip(voice, 0, 5) for voice in range(100, 160)}
    model = spkframe.train(
        few, background=others | {"a": clip(0, 5), "copy": few["b"], "c": few["c"]}
    )
    assert "enrolled: a, c, copy" in caplog.text
    assert model.info() == spkframe.train(few, background=others).info()
