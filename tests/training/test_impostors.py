import numpy as np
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


def echoed(voice, take):
    """As heard in one reverberant room, the same for everyone."""
    response = np.random.default_rng(0).normal(size=6000) * np.exp(-np.arange(6000) / 1200)
    return np.convolve(clip(voice, take)[0], response / 50)[:48_000].astype(np.float32), 16_000


@pytest.fixture(scope="module")
def others():
    return {voice: clip(voice, 0, 5) for voice in range(100, 160)}


def test_a_group_that_is_recorded_unlike_its_background_states_no_rate(others):
    def group(record):
        return {f"v{voice}": [record(voice, take) for take in range(4)] for voice in range(3)}

    in_a_room = spkframe.train(group(echoed), background=others, augment="none")
    assert "spkframe new" in in_a_room.closed_set_reason
    assert in_a_room.info()["false_accept"] is None
    with pytest.raises(SpkframeError, match="not recorded like its background"):
        in_a_room.verify("v1", echoed(1, 9))

    model = spkframe.train(group(clip), background=others, augment="none")
    assert not model.closed_set_reason
    for voice in range(3, 11):
        model.enrol(f"v{voice}", [echoed(voice, take) for take in range(4)], force=True)
    assert "not recorded like" in model.closed_set_reason
    for voice in range(3, 11):
        model.remove(f"v{voice}")
    assert not model.closed_set_reason


def test_a_background_speaker_with_too_little_speech_costs_only_their_place(others, caplog):
    few = {name: [clip(name, take) for take in range(3)] for name in range(3)}
    brief = {"0brief": (clip(99, 0, 3)[0][:9000], 16_000)}
    model = spkframe.train(few, background=others | brief, model="gmm", model__kernels=64)
    assert model.info()["background_voices"] == 30
    assert "too little speech: 0brief" in caplog.text
