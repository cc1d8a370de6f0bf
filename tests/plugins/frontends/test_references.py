"""Cepstra against other implementations."""

import kaldi_native_fbank as kaldi
import numpy as np
import pytest
from scipy import fft, linalg, signal

from spkframe_plugins.frontends import Lpcc, Mfcc, spectra

EVERY_FRAME = {"speech": "none", "c0": True}


@pytest.fixture(autouse=True, params=["compiled", "numpy"])
def both_analysers(request, monkeypatch):
    monkeypatch.setattr(spectra, "worth_compiling", lambda _: request.param == "compiled")


@pytest.fixture(scope="module")
def swelling_noise():
    """Has no frame that is silent, a click, or at the floor of the logarithm."""
    noise = signal.lfilter([1], [1, -0.9, 0.4], np.random.default_rng(0).normal(size=48000))
    return noise * (1.2 + np.sin(np.arange(48000) / 2000))


def windowed(samples, size=400):
    frames = np.lib.stride_tricks.sliding_window_view(samples, size)[::160]
    return (frames - frames.mean(1, keepdims=True)) * signal.windows.hamming(size)


@pytest.mark.parametrize(
    ("rate", "window_ms", "filters", "cepstra", "lifter", "high_hz"),
    [(16000, 25, 40, 20, 0, 7600), (16000, 32, 24, 12, 22, 8000), (8000, 20, 23, 12, 22, 3800)],
)
def test_mfccs_match_kaldi(
    analyse, swelling_noise, rate, window_ms, filters, cepstra, lifter, high_hz
):
    options = kaldi.MfccOptions()
    framing, bank = options.frame_opts, options.mel_opts
    framing.samp_freq, framing.frame_length_ms = rate, window_ms
    framing.dither, framing.window_type = 0, "hamming"
    bank.num_bins, bank.low_freq, bank.high_freq = filters, 20, high_hz
    options.num_ceps, options.cepstral_lifter, options.use_energy = cepstra + 1, lifter, False
    reference = kaldi.OnlineMfcc(options)
    reference.accept_waveform(rate, swelling_noise.tolist())
    expected = np.array([reference.get_frame(n) for n in range(reference.num_frames_ready)])

    shape = {"window_ms": window_ms, "filters": filters, "cepstra": cepstra, "lifter": lifter}
    frontend = Mfcc(high_hz=high_hz, deltas=False, **shape, **EVERY_FRAME)
    errors = analyse(frontend, swelling_noise, rate) - expected
    errors[:, 0] -= errors[:, 0].mean()  # our c0 is relative to the level
    assert abs(errors).max() < 2e-3


@pytest.mark.parametrize(
    ("audio", "features", "rate", "high_hz"),
    [("file.raw", "file.htk", 16000, 7500), ("8k/file.raw", "8k/file8k.htk", 8000, 3750)],
)
def test_mfccs_and_deltas_match_htk(shared, analyse, monkeypatch, audio, features, rate, high_hz):
    folder = shared / "formats/pyhtk"
    stored = np.fromfile(folder / features, ">f4", offset=12).reshape(-1, 39)
    expected = np.hstack([stored[:, :12], stored[:, 13:25]])
    monkeypatch.setattr("spkframe_plugins.frontends.speech.CLICK_DB", 60)  # HTK keeps plosives
    bank = {"filters": 26, "low_hz": 80, "high_hz": high_hz, "spectrum": "magnitude"}
    frontend = Mfcc(cepstra=12, lifter=22, speech="none", **bank)
    errors = analyse(frontend, np.fromfile(folder / audio, "<i2"), rate) - expected
    assert (errors.std(0) < 0.06 * expected.std(0)).all()

    # The rest is in the outer filters: HTK leaves out the bins nearest the band's edges.
    lifter = 1 + 11 * np.sin(np.pi * np.arange(1, 13) / 22)
    outer = fft.dct(np.eye(26)[[0, -1]], norm="ortho")[:, 1:13] * lifter
    inner = errors.reshape(-1, 12) @ linalg.null_space(outer)
    assert inner.std() < 0.005 * expected.std()


def test_linear_spacing_matches_triangles_in_hertz(analyse, swelling_noise):
    power = abs(fft.rfft(windowed(swelling_noise), 512)) ** 2
    corners = np.linspace(100, 7000, 22)
    hz = fft.rfftfreq(512, 1 / 16000)
    bank = np.array([np.interp(hz, corners[n : n + 3], [0, 1, 0]) for n in range(20)])
    expected = fft.dct(np.log(power @ bank.T), norm="ortho")[:, 1:11]
    band = {"low_hz": 100, "high_hz": 7000, "filters": 20, "spacing": "linear"}
    frontend = Mfcc(cepstra=10, pre_emphasis=0, deltas=False, speech="none", **band)
    np.testing.assert_allclose(analyse(frontend, swelling_noise), expected, atol=1e-4)


@pytest.mark.parametrize(("order", "cepstra"), [(12, 18), (20, 8)])
def test_lpccs_are_the_cepstrum_of_the_all_pole_model(analyse, swelling_noise, order, cepstra):
    expected = []
    for frame in windowed(swelling_noise):
        lags = np.correlate(frame, frame, "full")[399 : 400 + order]
        predictor = linalg.solve_toeplitz(lags[:-1], lags[1:])
        spectrum = (lags[0] - predictor @ lags[1:]) / abs(fft.rfft([1, *-predictor], 4096)) ** 2
        expected.append(fft.irfft(np.log(spectrum))[: cepstra + 1])

    band = {"low_hz": 0, "high_hz": 8000, "pre_emphasis": 0}
    frontend = Lpcc(order=order, cepstra=cepstra, deltas=False, **band, **EVERY_FRAME)
    frames = analyse(frontend, swelling_noise)
    frames[:, 0] *= 2  # the log of a gain, against the log of a power
    errors = frames - expected
    errors[:, 0] -= errors[:, 0].mean()
    assert abs(errors).max() < 1e-3
