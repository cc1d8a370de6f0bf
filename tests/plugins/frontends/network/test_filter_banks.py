import kaldi_native_fbank as knf
import numpy as np
import pytest
from numpy.testing import assert_allclose

from networks import tiny_network
from spkframe_plugins.frontends.network.filter_banks import LEVEL
from spkframe_plugins.frontends.network.loading import load


def kaldi_banks(samples, window):
    options = knf.FbankOptions()
    options.frame_opts.dither, options.frame_opts.window_type = 0, window
    options.mel_opts.num_bins, options.mel_opts.low_freq, options.mel_opts.high_freq = 80, 20, 0
    banks = knf.OnlineFbank(options)
    banks.accept_waveform(16_000, samples.tolist())
    banks.input_finished()
    return np.array([banks.get_frame(frame) for frame in range(banks.num_frames_ready)])


@pytest.mark.parametrize(
    ("metadata", "window", "full_scale"),
    [
        ({}, "povey", 1),
        ({"framework": "wespeaker", "normalize_samples": 0}, "hamming", 32_768),
        ({"framework": "wespeaker", "normalize_samples": None}, "hamming", 32_768),
    ],
)
def test_each_toolkit_gets_kaldis_banks(tmp_path, utterance, metadata, window, full_scale):
    tiny_network(tmp_path / "n.onnx", **metadata)
    banks = load(tmp_path / "n.onnx", exact=True).filter_banks
    samples = utterance.array.copy()
    samples[8000:12_000] = 0  # reaches the floor
    frames = np.lib.stride_tricks.sliding_window_view(samples, 400)[::160]
    levelled = samples * LEVEL * full_scale / np.sqrt(frames.var(1).mean())
    expected, analysis = kaldi_banks(levelled, window), banks.analyser(samples)
    assert_allclose(banks.logs(analysis), expected, atol=5e-3)
    assert_allclose(banks.features(analysis), expected - expected.mean(0), atol=5e-3)

    local = banks.features(analysis, span=50)
    for frame, first in [(0, 0), (25, 0), (100, 75), (len(local) - 1, len(local) - 50)]:
        assert_allclose(local[frame], expected[frame] - expected[first:][:50].mean(0), atol=5e-3)
