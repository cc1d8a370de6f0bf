"""Enrolling, removing and renaming, one at a time and all at once."""

import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

import helpers
import spkframe
from helpers import json_lines, write_voice
from spkframe import SpkframeError
from spkframe.data.demo import speak


def clip(voice, take=9, seconds=3.0):
    return speak(voice, take, seconds), 16_000


def test_every_verb_at_once(default_model):
    model, finished, test = spkframe.load(default_model), Event(), clip(13)
    newcomers = {f"new{voice}": clip(voice) for voice in range(20, 33)}

    def listen():
        heard = {model.identify(test).candidate}
        while not finished.is_set():
            heard |= {model.identify(test).candidate, model.verify("speaker13", test).candidate}
            assert "speaker13" in model.info()["speakers"]
        return heard

    with ThreadPoolExecutor(6) as pool:
        listeners = [pool.submit(listen) for _ in range(2)]
        changes = [pool.submit(model.enrol, *each, force=True) for each in newcomers.items()]
        changes += [pool.submit(model.remove, f"speaker{voice}") for voice in range(3)]
        errors = [change.exception() for change in changes]
        finished.set()
    assert not any(errors)
    assert [listener.result() for listener in listeners] == [{"speaker13"}] * 2
    assert {*model.speakers} == {*newcomers, *(f"speaker{voice}" for voice in range(3, 14))}
    assert pickle.loads(pickle.dumps(model)).speakers == model.speakers


def test_a_corpus_is_enrolled_as_its_speakers_would_be_in_turn(default_model):
    corpus = {"Ann": [clip(20, 0), clip(20, 1)], "speaker3": clip(3, 8), "Bob": clip(21, 0)}
    together, in_turn = spkframe.load(default_model).enrol(corpus), spkframe.load(default_model)
    for name, audio in corpus.items():
        in_turn.enrol(name, audio)
    assert together.info()["speakers"] == in_turn.info()["speakers"]
    assert together.likelihoods(clip(20)) == pytest.approx(in_turn.likelihoods(clip(20)), abs=0.1)


def test_removal_does_not_turn_rejection_off_unasked(default_model):
    model = spkframe.load(default_model).remove("speaker0").remove("speaker1")
    with pytest.raises(SpkframeError, match="--closed-set"):
        model.remove("speaker2")
    assert (len(model.speakers), model.closed_set_reason) == (12, None)
    assert model.remove("speaker2", closed_set=True).remove("speaker3").closed_set_reason


def test_renaming_keeps_the_scores(default_model):
    model = spkframe.load(default_model)
    before = model.identify(clip(3)).score
    decision = model.rename("speaker3", "ann").rename("ann", "Ann ").identify(clip(3))
    assert (decision.speaker, decision.score) == ("Ann", before)
    with pytest.raises(SpkframeError, match="--merge"):
        model.rename("Ann", "speaker4")
    with pytest.raises(SpkframeError, match="speaker4 is enrolled"):
        model.rename("Ann", "Speaker4")


def test_merging_equals_enrolling_under_one_name(default_model):
    merged = spkframe.load(default_model).enrol("Ann", clip(20, 0))
    merged.enrol("Annie", clip(20, 1), force=True).rename("Annie", "Ann", merge=True)
    direct = spkframe.load(default_model).enrol("Ann", [clip(20, 0), clip(20, 1)])
    assert merged.info()["speakers"] == direct.info()["speakers"]
    assert merged.likelihoods(clip(20)) == pytest.approx(direct.likelihoods(clip(20)), abs=0.1)


def test_the_commands_that_change_speakers(default_model, tmp_path):
    def verb(name, *arguments, status=0):
        return helpers.spkframe(name, "m.spk", *arguments, "--json", cwd=tmp_path, status=status)

    shutil.copy(default_model, tmp_path / "m.spk")
    for voice, name in [(20, "Ann"), (21, "Bob")]:
        write_voice(tmp_path / f"voices/{name}/0.wav", voice, 0)
    assert [line["speaker"] for line in json_lines(verb("enrol", "voices"))] == ["Ann", "Bob"]
    assert "name and then" in verb("enrol", "voices/Ann/0.wav", status=2).stderr
    assert json_lines(verb("rename", "Ann", "Anne"))[0]["merged"] is False
    assert json_lines(verb("rename", "Bob", "Anne", "--merge"))[0]["speakers"] == 15
    assert spkframe.load(tmp_path / "m.spk").speakers[-1] == "Anne"


def test_another_speakers_audio_is_enrolled_only_by_force(default_model, voices):
    model = spkframe.load(default_model)
    for name in ("Ann", "speaker4"):
        with pytest.raises(SpkframeError, match=r"seems to be speaker3's.*--force"):
            model.enrol(name, voices / "speaker3")
    assert model.info() == spkframe.load(default_model).info()
    assert "Ann" in model.enrol("speaker3", clip(3)).enrol("Ann", clip(3), force=True).speakers
