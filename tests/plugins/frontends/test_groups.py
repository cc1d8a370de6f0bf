"""Recordings that are worked on together must not touch each other."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

from spkframe import Frontend, Recording
from spkframe_plugins.frontends import FRONTENDS, Mfcc
from spkframe_plugins.frontends.cepstral import base as cepstral
from spkframe_plugins.frontends.ragged import Ragged

VARIED = [
    *(FRONTENDS[name] for name in ("robust", "sigma_pnn_paper", "lpcc")),
    Mfcc(speech="none", c0=True, normalise="mean_variance", high_hz=3800),
]


@pytest.fixture(scope="module")
def oddities(voice):
    noise = np.random.default_rng(0).normal(size=len(voice))
    low_pass = signal.ellip(12, 0.1, 90, 5500, fs=16000, output="sos")
    sounds = [
        voice,
        1e-4 * voice[9000:30000],
        1e30 * voice,
        np.r_[noise[:50], voice[50:-50], noise[:50]],
        np.pad(voice, 3000),
        signal.sosfilt(low_pass, voice),
        soxr.resample(soxr.resample(voice, 16000, 8000), 8000, 16000),
        noise,
        noise[:5000],
        np.zeros(9000),
        voice[:500],
        voice[:9],
    ]
    return [Recording(Path("missing.wav")), *(Recording(array=x, rate=16000) for x in sounds)]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.sampled_from(VARIED), st.lists(st.integers(0, 12), max_size=9))
def test_company_changes_nothing(oddities, frontend, order):
    recordings = [oddities[index] for index in order]
    one_by_one = Frontend.frames_of_each(frontend, recordings)
    for together, alone in zip(frontend.frames_of_each(recordings), one_by_one, strict=True):
        if isinstance(alone, Exception):
            assert repr(together) == repr(alone)
        else:
            assert_allclose(together, alone, atol=1e-4)


def test_groups_keep_the_order_and_lose_nothing(voice, monkeypatch):
    monkeypatch.setattr(cepstral, "GROUP_FRAMES", 250)
    counts = [100, 90, 280, 60, 70, 80, 110]
    recordings = [Recording(array=voice[: 240 + 160 * n], rate=16000) for n in counts]
    assert list(map(len, Mfcc(speech="none").frames_of_each(recordings))) == counts


def test_a_subclass_that_changes_the_frames_is_heeded(voice):
    @dataclass
    class Shortened(Mfcc):
        def frames(self, recording):
            return super().frames(replace(recording, array=recording.array[:16000]))[:7]

    (frames,) = Shortened().frames_of_each([Recording(array=voice, rate=16000)])
    assert len(frames) == 7


@given(st.lists(st.lists(st.floats(0, 2.0**100, width=32), max_size=6), min_size=1))
def test_ragged_sums_and_ranks(parts):
    ragged = Ragged(np.array([len(part) for part in parts]))
    values = abs(np.concatenate(parts, dtype=np.float32))
    assert_allclose(ragged.sums(values), [sum(part) for part in parts], rtol=1e-6)
    medians = ragged.ranked(values, ragged.lengths // 2)[ragged.lengths > 0]
    assert_array_equal(medians, [sorted(part)[len(part) // 2] for part in parts if part])
