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


def test_the_default_across_chapters_with_strangers(shared, tmp_path):
    figures = run(
        *lists(shared, "chapters", train="train", test="test-other", strangers="strangers"),
        cwd=tmp_path,
    )
    assert (
        figures["accuracy"] >= 0.91 and figures["eer"] <= 0.06 and figures["detection_rate"] >= 0.78
    )
    assert figures["strangers_let_in"] <= 0.1 and figures["called_unknown"] <= 0.22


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


def test_narrow_band_audio_is_refused_by_a_wide_model_and_learnt_by_its_own(shared, an4, tests):
    narrow = [(soxr.resample(x, 16_000, 8000), 8000) for _, x in tests]
    assert all("narrow-band" in each.detail for each in load(an4).identify_all(narrow))
    corpus = {}
    for utterance in read_corpus(shared / "data/an4/train.csv"):
        corpus.setdefault(utterance.speaker, []).append(
            soxr.resample(soundfile.read(utterance.recording.path)[0], 16_000, 8000)
        )
    model = train(corpus, rate=8000, false_accept=None)
    assert (
        np.mean(
            [
                each.speaker == name
                for each, (name, _) in zip(model.identify_all(narrow), tests, strict=True)
            ]
        )
        > 0.9
    )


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
    assert (
        np.mean(
            [
                a.candidate == b.speaker
                for a, b in zip(model.identify_all(clips), tests, strict=True)
            ]
        )
        > 0.9
    )
