import io
import shutil

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

from spkframe import SpkframeError
from spkframe_plugins.augmenters.filters import Filter
from spkframe_plugins.augmenters.rooms import Rooms, mu_law

CONDITIONS = Rooms().conditions()


def hiss(length=48_000):
    return np.random.default_rng(0).normal(0, 0.1, length).astype(np.float32)


def degraded(transform, samples, seed=0):
    return transform(samples, np.random.default_rng(seed))


@pytest.mark.parametrize(("length", "taps"), [(1, 1), (5, 300), (9000, 128), (40_000, 5000)])
def test_a_filter_is_a_convolution(length, taps):
    samples, response = hiss(length), hiss(taps)[::-1]
    expected = signal.convolve(samples, response)[taps // 2 :][:length]
    assert_allclose(Filter(response, taps // 2)(samples), expected, atol=1e-5)


def test_mu_law_is_libsndfiles():
    codes, file = np.arange(-32_000, 32_000, 4, dtype=np.int16), io.BytesIO()
    soundfile.write(file, codes, 8000, "ULAW", format="WAV")
    file.seek(0)
    assert_array_equal(mu_law(codes / np.float32(32768)), soundfile.read(file)[0])


@pytest.mark.parametrize("name", CONDITIONS)
@pytest.mark.parametrize("length", [1, 2, 401, 48_001])
def test_a_copy_is_as_long_and_depends_on_the_generator_alone(name, length):
    samples = hiss(length)
    copy = degraded(CONDITIONS[name], samples)
    assert copy.shape == samples.shape and copy.dtype == np.float32 and np.isfinite(copy).all()
    assert_array_equal(samples, hiss(length))
    assert_array_equal(copy, degraded(CONDITIONS[name], samples))
    assert length < 3 or not np.array_equal(copy, degraded(CONDITIONS[name], samples, seed=1))


@pytest.mark.parametrize("name", CONDITIONS)
def test_silence_stays_silent(name):
    assert not degraded(CONDITIONS[name], np.zeros(9000, np.float32)).any()


def test_noise_is_5_to_15_db_below_the_speech():
    samples = hiss(16_000)
    added = [degraded(CONDITIONS["noise"], samples, seed) - samples for seed in range(40)]
    ratios = 20 * np.log10(samples.std() / np.std(added, axis=1))
    assert 5 <= ratios.min() < 7 and 13 < ratios.max() <= 15


def test_a_call_has_the_telephone_band():
    hz, power = signal.welch(degraded(CONDITIONS["phone"], hiss()), 16_000, nperseg=1024)
    decibels = 10 * np.log10(power / power[(hz > 500) & (hz < 3000)].mean())
    assert decibels[(hz < 100) | (hz > 4000)].max() < -25
    assert abs(decibels[(hz > 400) & (hz < 3200)]).max() < 6


@pytest.fixture
def own(tmp_path):
    """An augmenter whose one noise is a 1 kHz tone, and whose one room an echo after 0.1 s."""
    sounds = {
        "noises": 0.5 * np.sin(2 * np.pi * np.arange(8000) / 16),
        "responses": np.bincount([50, 1650], [0.8, 0.6]),
    }
    for name, samples in sounds.items():
        (tmp_path / name).mkdir()
        soundfile.write(tmp_path / name / "one.wav", samples, 16_000)
    return Rooms(*(str(tmp_path / name) for name in sounds)).fit()


def test_the_users_sounds_are_used(own, tmp_path):
    samples, conditions = hiss(16_000), own.conditions()
    echoed = 0.8 * samples + 0.6 * np.pad(samples, (1600, 0))[:16_000]
    for name, speech in [("noise", samples), ("room", echoed)]:
        power = abs(np.fft.rfft(degraded(conditions[name], samples) - speech)) ** 2
        assert power[1000] > 0.999 * power.sum()
    assert set(conditions["room"].depends_on()) == set(tmp_path.glob("*/one.wav"))


def test_a_folder_that_has_gone_is_replaced_by_synthetic_sounds(own, caplog):
    shutil.rmtree(own.noises)
    assert own.conditions()["noise"] == CONDITIONS["noise"]
    assert "synthetic" in caplog.text and own.conditions()["room"].folder == own.responses


@pytest.mark.parametrize("name", ["missing", "."])
def test_training_refuses_a_folder_without_sounds(tmp_path, name):
    with pytest.raises(SpkframeError, match=r"augment\.responses=.* is not a folder of audio"):
        Rooms(responses=str(tmp_path / name)).fit()


def test_a_broken_sound_is_named(own, tmp_path):
    (tmp_path / "noises/one.wav").write_bytes(b"\0not audio")
    with pytest.raises(SpkframeError, match=r"cannot augment with .*one\.wav"):
        degraded(own.conditions()["noise"], hiss())
