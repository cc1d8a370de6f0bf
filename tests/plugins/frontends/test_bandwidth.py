import io
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr
from scipy import signal

from spkframe import Recording, UnreadableError
from spkframe_plugins.frontends import Mfcc


def narrowed(samples):
    return soxr.resample(soxr.resample(samples, 16000, 8000), 8000, 16000)


def telephoned(samples):
    line = signal.butter(8, [300, 3400], "bandpass", fs=8000, output="sos")
    return soxr.resample(signal.sosfilt(line, soxr.resample(samples, 16000, 8000)), 8000, 16000)


def stored(samples, subtype):
    file = io.BytesIO()
    soundfile.write(file, samples, 16000, subtype, format="WAV")
    file.seek(0)
    return soundfile.read(file)[0]


def recordings(*sounds):
    return [Recording(array=samples, rate=16000) for samples in sounds]


@pytest.mark.parametrize("subtype", ["FLOAT", "PCM_16", "ULAW", "ALAW"])
@pytest.mark.parametrize("channel", [narrowed, telephoned])
def test_narrow_audio_is_refused_by_a_wide_front_end(analyse, utterance, channel, subtype):
    with pytest.raises(UnreadableError, match=r"narrow-band.*frontend\.high_hz=3800"):
        analyse(Mfcc(), stored(channel(utterance), subtype))


def test_a_click_does_not_pass_narrow_audio_off_as_wide(analyse, voice, preset):
    samples = narrowed(voice)
    samples[20000] += 0.5
    with pytest.raises(UnreadableError, match="narrow-band"):
        analyse(preset, samples)


@pytest.mark.parametrize(
    "name",
    [
        "an4/audio/mrcb/cen2-mrcb-b.flac",
        "an4/audio/mdms2/an402-mdms2-b.flac",
        "an4/audio/mjhp/an60-mjhp-b.flac",
        "phrases/audio/5c8af87a/2.flac",
        "phrases/audio/893705bb/4.flac",
    ],
)
def test_the_dullest_wide_recordings_are_wide(shared, name):
    assert Mfcc().fit([Recording(shared / "data" / name)]).high_hz == 7600


def test_every_encoding_of_an_utterance_gives_much_the_same_frames(shared, analyse, utterance):
    expected = analyse(Mfcc(), utterance)
    for path in (shared / "formats/one-utterance").glob("*.*"):
        shift = Mfcc().frames(Recording(path)).mean(0) - expected.mean(0)
        assert np.sqrt(np.mean((shift / expected.std(0)) ** 2)) < 0.3, path.name


@pytest.mark.parametrize(
    ("channel", "settled"),
    [(np.copy, (16000, 20, 7600)), (narrowed, (8000, 20, 3800)), (telephoned, (8000, 300, 3400))],
)
def test_a_corpus_is_analysed_at_its_own_bandwidth(voice, preset, caplog, channel, settled):
    fitted = preset.fit(recordings(channel(voice)))
    assert (fitted.rate, fitted.low_hz, fitted.high_hz) == settled
    assert ("narrow-band" in caplog.text) == (channel is not np.copy)
    assert preset.high_hz is None
    assert fitted.fit(recordings(voice)) == fitted


def test_the_majority_of_readable_recordings_decides(voice, tmp_path):
    useless = [Recording(tmp_path / "missing.wav"), *recordings(np.zeros(9000), voice[:9])]
    narrow = narrowed(voice)
    assert Mfcc().fit(useless + recordings(narrow, narrow, voice)).high_hz == 3800
    assert Mfcc().fit(useless + recordings(narrow, voice, voice)).high_hz == 7600
    assert Mfcc().fit(useless).high_hz == Mfcc().fit([]).high_hz == 7600


def test_a_narrow_front_end_hears_wide_and_narrow_audio_alike(analyse, voice, preset):
    fitted = replace(preset, high_hz=3800).fit(recordings(voice))
    wide, narrow = analyse(fitted, voice), analyse(fitted, stored(narrowed(voice), "PCM_16"))
    assert (abs(narrow.mean(0) - wide.mean(0)) < 0.2 * wide.std(0)).all()
