from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from spkframe import NoSpeechError, Recording
from spkframe_plugins.frontends import Mfcc


def timed(frontend, *sounds):
    return list(frontend.timed_frames(Recording(array=each, rate=16_000) for each in sounds))


def test_frames_keep_their_times_across_a_pause(voice):
    alone, twice = timed(Mfcc(), voice, np.concatenate([voice, np.zeros(32_000, "f4"), voice]))
    later = twice.times[:, 0] > 4
    assert not ((twice.times > 3.02) & (twice.times < 4.98)).any()
    assert_allclose(twice.times[later][20:] - 5, alone.times[-later.sum() :][20:], atol=0.02)
    assert twice.seconds == pytest.approx(np.diff(twice.times).sum())


@pytest.mark.parametrize("step", [1, 2])
def test_a_subclass_that_overrides_frames_keeps_them_and_gets_times(voice, step):
    @dataclass
    class Doubled(Mfcc):
        def frames(self, recording):
            return 2 * super().frames(recording)[::step]

    (plain,), (silent, own) = timed(Mfcc(), voice), timed(Doubled(), 0 * voice, voice)
    assert isinstance(silent, NoSpeechError) and own.seconds == plain.seconds
    assert_array_equal(own.values, 2 * plain.values[::step])
    assert (own.times[0, 0], own.times[-1, 1]) == (plain.times[0, 0], plain.times[-1, 1])
    assert np.median(abs(own.times[:, 0] - plain.times[::step, 0])) <= 0.0101 * (step - 1)
