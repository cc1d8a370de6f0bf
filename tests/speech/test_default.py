import runpy

import numpy as np
import pytest
import soundfile
import soxr
from scipy import signal

from helpers import json_lines, run, spkframe
from spkframe import load, train
from spkframe.data.corpus import read_corpus


def lists(shared, corpus, **names):
    return [f"data.{key}={shared}/data/{corpus}/{name}.csv" for key, name in names.items()]


def share_named(model, clips, names):
    return np.mean([each.candidate for each in model.identify_all(clips)] == np.array(names))


def test_the_default_across_chapters_with_strangers(shared, tmp_path):
    figures = run(
        *lists(shared, "chapters", train="train", test="test-other", strangers="strangers"),
        cwd=tmp_path,
    )
    assert (
        figures["accuracy"] >= 0.91 and figures["eer"] <= 0.06 and figures["detection_rate"] >= 0.78
    )
    assert figures["strangers_let_in"] <= 0.1 and figures["called_unknown"] <= 0.24


@pytest.fixture(scope="module")
def chapters(shared):
    return train(shared / "data/chapters/train.csv", false_accept=None)


@pytest.mark.parametrize(("condition", "least"), [("noise", 0.74), ("room", 0.65), ("phone", 0.75)])
def test_the_default_holds_in_recorded_conditions(shared, chapters, condition, least, tmp_path):
    degrade = runpy.run_path(str(shared / "degrade.py"))["main"]
    degrade(condition, shared / "data/chapters/test-other.csv", tmp_path)
    tests = read_corpus(tmp_path / "list.csv")
    assert share_named(chapters, [u.recording for u in tests], [u.speaker for u in tests]) >= least


def test_the_default_on_peoples_own_microphones(shared):
    model = train(shared / "data/volunteers/train.csv", false_accept=None)
    tests = read_corpus(shared / "data/volunteers/test.csv")
    assert share_named(model, [u.recording for u in tests], [u.speaker for u in tests]) >= 0.81


def test_a_hundred_times_the_speech_of_one_speaker_costs_under_two_points(shared, chapters):
    frames = {}
    for u in read_corpus(shared / "data/chapters/train.csv"):
        frames.setdefault(u.speaker, []).append(chapters.frontend.frames(u.recording))
    tests = read_corpus(shared / "data/chapters/test-other.csv")[::2]
    spoken = [chapters.frontend.frames(u.recording) for u in tests]
    names, first = [u.speaker for u in tests], min(frames)
    even, uneven = (
        share_named(train(corpus, frontend="precomputed", false_accept=None), spoken, names)
        for corpus in (frames, frames | {first: 100 * frames[first]})
    )
    assert uneven > even - 0.02 > 0.85


def test_the_default_on_phrases(shared, tmp_path):
    assert (
        run(*lists(shared, "phrases", train="all"), "data.folds=session", cwd=tmp_path)["accuracy"]
        >= 0.996
    )


@pytest.mark.parametrize("size", [2, 3, 5])
def test_the_default_with_a_few_speakers_and_little_speech(shared, size):
    takes = {}
    for utterance in read_corpus(shared / "data/phrases/all.csv"):
        takes.setdefault(utterance.speaker, []).append(utterance.recording)
    for group in np.reshape(list(takes)[: 4 * size], (4, size)):
        model = train({name: takes[name][:4] for name in group})
        assert [model.identify(takes[name][4]).speaker for name in group] == list(group)


@pytest.fixture(scope="module")
def an4(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("an4")
    assert run(*lists(shared, "an4", train="train", test="test"), cwd=folder)["accuracy"] >= 0.975
    return folder / "run/model.spk"


def test_every_encoding_of_one_utterance_is_named(shared, an4, tmp_path):
    named = json_lines(
        spkframe("identify", an4, shared / "formats/one-utterance", "--json", cwd=tmp_path)
    )
    assert [each["speaker"] for each in named] == ["mwhw"] * 17


def test_tiny_files_are_no_speech(shared, an4):
    tiny = [*(shared / "formats/hound").glob("*.wav"), *(shared / "formats/scipy").glob("*.wav")]
    assert {each.reason for each in load(an4).identify_all(tiny)} == {"no_speech"}


@pytest.fixture(scope="module")
def tests(shared):
    return [
        (u.speaker, soundfile.read(u.recording.path)[0])
        for u in read_corpus(shared / "data/an4/test.csv")[::4]
    ]


CHANGES = {
    "gain": lambda x: x / 50,
    "offset": lambda x: x + 0.3,
    "click": lambda x: np.where(abs(np.arange(len(x)) - len(x) // 3) < 20, 1.0, x),
    "silence": lambda x: np.pad(x, 32_000),
}


@pytest.mark.parametrize("change", CHANGES)
def test_gain_offset_click_and_silence_change_no_name(an4, tests, change):
    model = load(an4)
    clean, changed = (
        model.identify_all([alter(x) for _, x in tests], rate=16_000)
        for alter in (np.array, CHANGES[change])
    )
    pairs = [
        (before.speaker, after.candidate)
        for before, after in zip(clean, changed, strict=True)
        if before
    ]
    assert len(pairs) > 70 and all(before == after for before, after in pairs)


def at_8_khz(samples):
    return soxr.resample(samples, 16_000, 8000), 8000


def test_a_wide_model_names_calls(an4, tests):
    names, clips = zip(*tests, strict=True)
    assert share_named(load(an4), [*map(at_8_khz, clips)], names) > 0.8


@pytest.mark.parametrize(
    ("settings", "least"),
    [({}, 0.85), ({"augment": "none"}, 0.85), ({"model": "gmm"}, 0.7)],
)
def test_any_mix_of_wide_audio_and_calls_is_learnt_enrolled_and_named(shared, settings, least):
    """Of ten speakers, one is trained on calls alone and one is enrolled from them."""
    train_list, test_list = (read_corpus(shared / f"data/an4/{n}.csv") for n in ("train", "test"))
    names, corpus = sorted({u.speaker for u in train_list})[::9], {}
    for u in (u for u in train_list if u.speaker in names):
        samples = soundfile.read(u.recording.path)[0]
        clip = at_8_khz(samples) if u.speaker in names[:2] else u.recording
        corpus.setdefault(u.speaker, []).append(clip)
    calls = corpus.pop(names[0])
    model = train(corpus, false_accept=None, **settings)
    model.enrol(names[0], calls)
    tests = [u for u in test_list if u.speaker in names]
    wide = [(soundfile.read(u.recording.path)[0], 16_000) for u in tests]
    truth, by_phone = [u.speaker for u in tests], [at_8_khz(x) for x, _ in wide]
    assert share_named(model, wide, truth) >= least and share_named(model, by_phone, truth) >= least
    callers = [n for n, name in enumerate(truth) if name in names[:2]]
    assert share_named(model, [by_phone[n] for n in callers], np.take(truth, callers)) >= least


def test_a_corpus_of_calls_is_learnt(shared, tests):
    corpus = {}
    for utterance in read_corpus(shared / "data/an4/train.csv"):
        samples = soundfile.read(utterance.recording.path)[0]
        corpus.setdefault(utterance.speaker, []).append(at_8_khz(samples))
    names, clips = zip(*tests, strict=True)
    assert share_named(train(corpus, false_accept=None), [*map(at_8_khz, clips)], names) > 0.9


@pytest.mark.parametrize("cut", ["11025 Hz", "telephone for some"])
def test_a_corpus_with_less_than_the_full_band_is_analysed_within_its_own(shared, cut):
    line = signal.butter(6, [300, 3400], "band", fs=8000, output="sos")

    def through(path, is_telephone):
        samples, rate = soundfile.read(path)[0], 11_025 if cut == "11025 Hz" else 8000
        samples = soxr.resample(samples, 16_000, rate)
        return signal.sosfilt(line, samples) if is_telephone and rate == 8000 else samples, rate

    lists = [read_corpus(shared / f"data/an4/{name}.csv") for name in ("train", "test")]
    names, corpus = sorted({u.speaker for u in lists[0]})[:14], {}
    for u in (u for u in lists[0] if u.speaker in names):
        corpus.setdefault(u.speaker, []).append(through(u.recording.path, u.speaker in names[:5]))
    model, tests = train(corpus), [u for u in lists[1] if u.speaker in names]
    clips = [u.recording if cut == "11025 Hz" else through(u.recording.path, True) for u in tests]
    assert share_named(model, clips, [u.speaker for u in tests]) > 0.9
