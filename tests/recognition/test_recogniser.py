import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile

import spkframe
from helpers import write_voice
from spkframe import SpkframeError
from spkframe.data.demo import speak
from spkframe.features import reading
from spkframe.recognition import judging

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


def test_recordings_judged_together_keep_their_own_results(default_model, voices, monkeypatch):
    monkeypatch.setattr(reading, "SEGMENT_SECONDS", 3)
    monkeypatch.setattr(judging, "HELD_FRAMES", 400)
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
    # Only a density is a plain sum over frames, and so over segments.
    model = spkframe.train(voices, model="gmm", model__kernels=2, false_accept=None)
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
