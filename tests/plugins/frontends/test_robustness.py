"""What must not change the frames, and what must give none."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import signal

from spkframe import NoSpeechError, Recording, UnreadableError
from spkframe_plugins.frontends import FRONTENDS, Lpcc, Mfcc

quick = settings(derandomize=True, max_examples=30, deadline=None)
presets = st.sampled_from([each for each in FRONTENDS.values() if type(each) in (Mfcc, Lpcc)])
TIME = np.arange(32000) / 16000
HISS = np.random.default_rng(0).normal(size=len(TIME))
CLICK = np.where(abs(TIME - 1) < 0.002, HISS, 0)


def share_found(frames, among, frontend):
    """The share of `frames` that `among` also has. A few lost frames move the utterance's mean."""
    tolerance = 0.01 + 0.5 * frontend.mean_share
    return (abs(frames[:, None] - among).max(2).min(1) < tolerance).mean()


@quick
@given(presets, st.floats(-60, 90), st.floats(-10, 10))
def test_gain_and_dc_change_nothing(analyse, voice, frontend, gain_db, offset):
    frontend = replace(frontend, c0=True)
    changed = (voice + offset) * 10 ** (gain_db / 20)
    np.testing.assert_allclose(analyse(frontend, changed), analyse(frontend, voice), atol=0.05)


@pytest.mark.parametrize(("inner_dc", "outer_dc"), [(0, 0), (0.2, 0), (0, 0.2)])
def test_digital_silence_leaves_no_trace(analyse, voice, preset, inner_dc, outer_dc):
    frontend = replace(preset, speech="none", c0=True)
    padded = np.pad(voice + inner_dc, 16000) + outer_dc
    frames, clean = analyse(frontend, padded), analyse(frontend, voice)
    assert len(clean) - 4 <= len(frames) <= len(clean)
    assert share_found(frames[2:-2], clean, preset) == 1


@pytest.mark.parametrize("loudness", [1, 1000])
def test_a_click_costs_only_the_frames_around_it(analyse, voice, preset, loudness):
    clicked = voice + loudness * np.pad(CLICK, (0, len(voice) - len(CLICK)))
    frames, clean = analyse(preset, clicked), analyse(preset, voice)
    assert share_found(clean, frames, preset) > 0.95
    statics = slice(preset.cepstra)
    assert share_found(frames[:, statics], clean[:, statics], preset) == 1


@quick
@given(presets, st.lists(st.integers(0, 48000), max_size=8))
def test_frames_do_not_depend_on_where_blocks_are_cut(analyse, voice, frontend, cuts):
    recording = SimpleNamespace(blocks=lambda rate: iter(np.split(voice, sorted(cuts))))
    np.testing.assert_allclose(frontend.frames(recording), analyse(frontend, voice), atol=2e-3)


@pytest.mark.parametrize(
    "samples",
    [
        pytest.param(0 * TIME, id="zeros"),
        pytest.param(0 * TIME + 0.1, id="dc"),
        pytest.param(np.round(0.4 * HISS) / 32768, id="dither"),
        pytest.param(CLICK, id="click"),
        pytest.param(CLICK + 1e-4 * HISS, id="click in hiss"),
        pytest.param(HISS, id="hiss"),
        pytest.param(np.pad(HISS, 8000), id="hiss between silences"),
        pytest.param(signal.lfilter([1], [1, -0.995], HISS), id="rumble"),
        pytest.param(np.sin(2 * np.pi * 60 * TIME), id="hum"),
        pytest.param(signal.sawtooth(2 * np.pi * 50 * TIME), id="buzz"),
    ],
)
def test_silence_and_steady_sounds_are_no_speech(analyse, preset, samples):
    with pytest.raises(NoSpeechError):
        analyse(preset, samples)


@pytest.mark.parametrize("length", [1, 400, 2000])
def test_a_short_clip_is_no_speech(analyse, voice, preset, length):
    with pytest.raises(NoSpeechError, match="too short"):
        analyse(preset, voice[:length])


def test_speech_in_loud_hiss_is_speech(analyse, utterance, preset):
    noisy = utterance[: len(HISS)] + utterance.std() * HISS / 2
    assert len(analyse(preset, noisy)) > 100


@quick
@given(
    st.sampled_from([Mfcc(c0=True, normalise="mean_variance"), Lpcc(c0=True, speech="none")]),
    st.lists(st.tuples(st.floats(0, 8000), st.floats(-30, 30), st.booleans()), min_size=2),
)
@example(Lpcc(), [(7000, 0, False), (1000, -1, False), (440, -3, False)])
def test_any_sound_gives_finite_frames_or_a_refusal(analyse, frontend, notes):
    time = TIME[:3000]
    tune = [
        10**power * np.cos(2 * np.pi * hz * time) + noisy * HISS[:3000]
        for hz, power, noisy in notes
    ]
    try:
        frames = analyse(frontend, np.concatenate(tune))
    except (NoSpeechError, UnreadableError):
        return
    assert np.isfinite(frames).all()


@pytest.mark.parametrize("corpus", ["an4", "chapters", "phrases", "background"])
def test_real_recordings_are_accepted(shared, preset, corpus):
    paths = sorted((shared / "data" / corpus).rglob("*.flac"))
    for path in paths[:: len(paths) // 10]:
        assert len(preset.frames(Recording(path))) >= 15


def test_brief_speech_in_minutes_of_room_noise_is_found(analyse, voice):
    room = 3e-4 * np.random.default_rng(1).standard_normal(16000 * 120, np.float32)
    frontend = Mfcc(speech_range_db=30)
    found = analyse(frontend, np.concatenate([room, voice[:16000]]))
    assert len(found) == pytest.approx(len(analyse(frontend, voice[:16000])), abs=5)
