import subprocess
import sys

import numpy as np
import pytest
import soundfile

from spkframe import Recording, SpkframeError, UnreadableError
from spkframe_plugins.frontends import FRONTENDS, Lpcc, Mfcc, Precomputed
from spkframe_plugins.frontends.cepstral.trajectories import deltas
from spkframe_plugins.frontends.ragged import Ragged


def steps(*parts):
    """Half a second of each (decibels, hertz) tone, with quick fades."""
    time = np.arange(8000) / 16000
    fade = np.minimum(1, np.minimum(time, time[::-1]) / 0.01)
    tones = [10 ** (db / 20) * np.sin(2 * np.pi * hz * time) * fade for db, hz in parts]
    return np.concatenate(tones)


@pytest.mark.parametrize(
    ("name", "dimensions"),
    [("mfcc", 40), ("pmn_paper", 12), ("sigma_pnn_paper", 24), ("poe_paper", 12), ("lpcc", 40)],
)
def test_presets_give_contiguous_float32_frames(analyse, voice, name, dimensions):
    frames = analyse(FRONTENDS[name], voice)
    assert frames.shape[1] == dimensions
    assert frames.dtype == np.float32
    assert frames.flags.c_contiguous


@pytest.mark.parametrize(
    ("speech", "range_db", "kept_steps"),
    [("none", 40, 5), ("energy", 40, 3), ("energy", 25, 1), ("multi_threshold", 40, 3)],
)
def test_detectors_keep_the_steps_within_their_range(analyse, speech, range_db, kept_steps):
    samples = steps((-30, 500), (0, 500), (-41, 3500), (-60, 500), (-30, 500))
    frames = analyse(Mfcc(high_hz=3800, speech=speech, speech_range_db=range_db), samples)
    assert len(frames) == pytest.approx(50 * kept_steps, abs=5)


def test_multi_threshold_adds_fricatives_and_drops_distant_murmurs(analyse):
    energy, multi = (Mfcc(high_hz=3800, speech=name) for name in ("energy", "multi_threshold"))
    fricative = steps((0, 500), (-41, 3500))
    murmur = steps((0, 500), (-60, 500), (-30, 500))
    counts = [len(analyse(f, samples)) for samples in (fricative, murmur) for f in (energy, multi)]
    assert counts == pytest.approx([50, 100, 100, 50], abs=4)


def test_deltas_do_not_reach_across_a_gap():
    ramps = np.array([0, 1, 2, 3, 4, 99, 99, 50, 48, 46], np.float32)[:, None]
    usable = ramps[:, 0] < 99
    slopes = deltas(ramps, Ragged(np.array([10])).cut(usable))[usable, 0]
    np.testing.assert_allclose(slopes, [0.5, 0.8, 1, 0.8, 0.5, -1, -1.2, -1])


def test_normalisation_is_over_the_speech_frames(analyse, voice):
    plain = analyse(Mfcc(), voice)
    centred = plain - plain.mean(0)
    for name, expected in [("mean", centred), ("mean_variance", centred / plain.std(0))]:
        np.testing.assert_allclose(analyse(Mfcc(normalise=name), voice), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "key", "value"),
    [
        (Mfcc, "rate", 11025),
        (Mfcc, "high_hz", 9000),
        (Mfcc, "low_hz", 7500),
        (Mfcc, "window_ms", float("nan")),
        (Mfcc, "hop_ms", 0),
        (Mfcc, "cepstra", 40),
        (Mfcc, "filters", 200),
        (Mfcc, "spacing", "bark"),
        (Mfcc, "spectrum", "log"),
        (Lpcc, "order", 0),
        (Lpcc, "speech", "vad"),
        (Lpcc, "normalise", "cmvn"),
    ],
)
def test_a_wrong_value_names_its_key_and_a_remedy(kind, key, value):
    with pytest.raises(SpkframeError, match=rf"^frontend\.{key}={value} .*; use "):
        kind(**{key: value})


@pytest.mark.parametrize("vectors", [np.array([[1e9 + 0.125, 2]]), np.array([[2**40 + 1, 7]])])
def test_precomputed_keeps_values_exact(vectors):
    assert Precomputed().frames(Recording(array=vectors)).tolist() == vectors.tolist()


def test_precomputed_refuses_non_finite_values():
    with pytest.raises(UnreadableError, match="NaN"):
        Precomputed().frames(Recording(array=np.array([[0, np.inf]])))


def test_the_wrong_kind_of_file_names_the_right_front_end(tmp_path, voice):
    soundfile.write(tmp_path / "audio.wav", voice, 16000)
    np.save(tmp_path / "features.npy", np.ones((50, 12)))
    with pytest.raises(UnreadableError, match="frontend=mfcc"):
        Precomputed().frames(Recording(tmp_path / "audio.wav"))
    with pytest.raises(UnreadableError, match="frontend=precomputed"):
        Mfcc().frames(Recording(tmp_path / "features.npy"))


def test_importing_front_ends_loads_nothing_heavy():
    code = "import sys, spkframe_plugins.frontends; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "numba", "soundfile", "av", "hydra"} & set(modules)
