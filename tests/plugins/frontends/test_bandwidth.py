import io
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr
from scipy import signal

from spkframe import Recording, UnreadableError
from spkframe_plugins.frontends import Lpcc, Mfcc
from spkframe_plugins.frontends.cepstral.quantised import Quantised
from spkframe_plugins.migrations import MIGRATIONS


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


def timed(frontend, samples):
    (found,) = frontend.timed_frames(recordings(samples))
    return found


@pytest.mark.parametrize("subtype", ["FLOAT", "PCM_16", "ULAW", "ALAW"])
@pytest.mark.parametrize("channel", [narrowed, telephoned])
def test_narrow_audio_is_taken_and_marked(utterance, channel, subtype):
    assert timed(Mfcc(), stored(channel(utterance), subtype)).narrow
    assert not timed(Mfcc(), stored(utterance, subtype)).narrow


@pytest.mark.parametrize(("high_hz", "narrow"), [(7600, True), (5000, False)])
def test_audio_that_is_cut_off_far_below_the_band_counts_as_narrow(utterance, high_hz, narrow):
    cut = soxr.resample(soxr.resample(utterance, 16_000, 11_025), 11_025, 16_000)
    assert timed(Mfcc(high_hz=high_hz), cut).narrow == narrow


def test_a_front_end_of_format_1_refuses_narrow_audio(analyse, utterance):
    with pytest.raises(UnreadableError, match=r"narrow-band.*train the model again"):
        analyse(MIGRATIONS["spkframe_plugins.Mfcc"]({}), narrowed(utterance))


def test_a_click_does_not_pass_narrow_audio_off_as_wide(voice, preset):
    samples = narrowed(voice)
    samples[20000] += 0.5
    assert timed(preset, samples).narrow


@pytest.mark.parametrize("channel", [narrowed, telephoned])
@pytest.mark.parametrize(
    "frontend", [Mfcc(), Mfcc(c0=True, lifter=22), Mfcc(cepstra=12, deltas=False), Lpcc()]
)
def test_the_narrow_view_of_a_call_is_the_originals(utterance, frontend, channel):
    frontend = replace(frontend, speech="none")
    wide, call = (timed(frontend, samples) for samples in (utterance, channel(utterance)))
    _, rows, same = np.intersect1d(wide.times[:, 0], call.times[:, 0], return_indices=True)

    def error(view):
        before, after = wide.values[rows] @ view, call.values[same] @ view
        return np.sqrt(np.mean((after - before) ** 2 / before.var(0)))

    assert error(frontend.narrow_view()) < 0.5 < 1 < error(np.eye(wide.values.shape[1]))


def test_the_telephone_band_needs_no_view():
    assert Mfcc(low_hz=300, high_hz=3400).narrow_view() is None


def test_the_levels_of_a_call_are_near_the_originals(utterance):
    fitted = Quantised(cepstra=12, deltas=False).fit(recordings(utterance))

    def shift(frontend):
        wide, call = (timed(frontend, each).values for each in (utterance, telephoned(utterance)))
        return abs(call.mean(0) - wide.mean(0)).mean()

    assert shift(fitted) < 0.5 < 1 < shift(replace(fitted, filling=None))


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
