import pytest

import spkframe
from spkframe import SpkframeError
from spkframe.data.demo import speak


def clip(voice, take=9, seconds=3.0):
    return speak(voice, take, seconds), 16_000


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
        model.remove(name, closed_set=True)
    assert "data.background" in model.closed_set_reason
