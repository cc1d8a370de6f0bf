import numpy as np
import pytest

import spkframe
from spkframe.data.demo import speak
from spkframe.recognition.timelines.listening import Tracker

RATE = 16_000


@pytest.fixture(scope="module")
def talk():
    """Four seconds each of two enrolled voices, and then of silence."""
    return np.concatenate([speak(2, 9, 4), speak(5, 9, 4), np.zeros(4 * RATE, np.float32)])


@pytest.fixture(scope="module")
def model(default_model):
    return spkframe.load(default_model)


def cut(samples, size):
    return (samples[first : first + size] for first in range(0, len(samples), size))


def between(decisions, start, end):
    return {each.speaker or each.reason for each in decisions if start <= each.end <= end}


def test_changes_are_heard_whatever_the_chunks(model, talk):
    decisions = list(model.listen(cut(talk, 160), RATE, top=2))
    assert between(decisions, 2, 4) == {"speaker2"}
    assert between(decisions, 6, 8) == {"speaker5"}
    assert between(decisions, 9, 12) == {"no_speech"}
    assert (decisions[-1].start, decisions[-1].end) == (11, 12)
    assert all(
        each.candidate == each.speaker and len(each.ranking) == 2 for each in decisions if each
    )
    assert list(model.listen([talk], RATE, top=2)) == decisions


@pytest.mark.parametrize("family", ["gmm", "vq"])
def test_a_closed_set_model_listens_with_any_window(talk, family):
    voices = {f"speaker{n}": [(speak(n, take, 3), RATE) for take in range(3)] for n in (2, 5)}
    model = spkframe.train(voices, model=family)
    decisions = list(model.listen(cut(talk[: 8 * RATE], 7001), RATE, window=2, hop=1))
    assert [each.end for each in decisions] == [2, 3, 4, 5, 6, 7, 8]
    assert (between(decisions, 0, 4), between(decisions, 6, 8)) == ({"speaker2"}, {"speaker5"})


def test_a_decision_waits_for_no_more_audio_than_it_is_about(model, talk):
    chunks = cut(talk, 1000)
    first = next(model.listen(chunks, RATE))
    assert len(talk) - sum(map(len, chunks)) == first.end * RATE <= 2 * RATE


def test_the_briefest_streams_get_a_decision(model, talk):
    assert [each.reason for each in model.listen([], RATE)] == ["no_speech"]
    assert [each.end for each in model.listen([talk[:9000]], RATE)] == [9000 / RATE]


@pytest.mark.parametrize(
    ("rate", "options"), [(None, {}), (5, {}), (RATE, {"hop": 2}), (RATE, {"window": np.nan})]
)
def test_wrong_options_are_refused_before_any_audio(model, rate, options):
    with pytest.raises(spkframe.SpkframeError):
        model.listen([], rate, **options)


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_the_tracker_rides_out_a_dip_and_lets_no_stranger_keep_a_name(scale):
    levels = [[1, 0]] * 40 + [[0.3, 0.35]] + [[1, 0]] * 9 + [[0, 0]] * 20 + [[0, 1]] * 10
    noisy = scale * (levels + np.random.default_rng(0).normal(0, 0.05, (80, 2)))
    tracker, heard = Tracker(4), []
    for scores in noisy:
        tracker.update(scores, scale / 2, scores > scale / 2, 1)
        heard.append(tracker.speaker)
    assert (set(heard[:50]), set(heard[56:70]), set(heard[71:])) == ({0}, {None}, {1})
