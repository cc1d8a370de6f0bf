import pytest

import spkframe
from spkframe import SpkframeError
from spkframe.data.demo import speak


def clip(voice, take=9, seconds=3.0):
    return speak(voice, take, seconds), 16_000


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


def test_enrolled_speakers_are_left_out_of_the_background(caplog):
    few = {name: [clip(voice, take) for take in range(3)] for voice, name in enumerate("abc")}
    others = {voice: clip(voice, 0, 5) for voice in range(100, 160)}
    model = spkframe.train(
        few, background=others | {"a": clip(0, 5), "copy": few["b"], "c": few["c"]}
    )
    assert "enrolled: a, c, copy" in caplog.text
    assert model.info() == spkframe.train(few, background=others).info()
