"""The speech classifier: which recordings it refuses, and which stretches it finds."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr
from scipy import signal

from spkframe import NoSpeechError, Recording
from spkframe.data.demo import speak
from spkframe_plugins.frontends import FRONTENDS, speech
from spkframe_plugins.frontends.framing import Framing
from spkframe_plugins.frontends.ragged import Ragged
from spkframe_plugins.frontends.speech_classifier import SpeechOdds

ROBUST = FRONTENDS["robust"]
PLAIN = replace(ROBUST, speech_classifier=False)
FRAMING = Framing(16000, 400, 160)
TIME = np.arange(5 * 16000) / 16000
HISS = np.random.default_rng(0).normal(size=len(TIME))


def melody():
    """Plucked notes, four a second."""
    notes = 220 * 2 ** (np.random.default_rng(1).choice([0, 2, 4, 7, 9, 12], 20) / 12)
    phase = 2 * np.pi * notes.repeat(4000) * TIME
    return sum(np.sin(k * phase) / k for k in range(1, 9)) * np.exp(-12 * (TIME % 0.25))


def siren():
    phase = 2 * np.pi * np.cumsum(900 + 300 * np.sin(2 * np.pi * 0.7 * TIME)) / 16000
    return (np.sin(phase) + 0.3 * np.sin(3 * phase)) * (1.3 + np.sin(2 * np.pi * 0.4 * TIME))


def typing():
    presses = np.zeros(len(TIME))
    presses[np.random.default_rng(2).integers(len(TIME), size=35)] = 1
    return signal.lfilter([1], [1, -0.998], presses) * signal.lfilter([1], [1, -0.7], HISS)


def refused(frontend, recordings):
    return [isinstance(each, NoSpeechError) for each in frontend.frames_of_each(recordings)]


def in_memory(arrays, rate=16000):
    return [Recording(array=array.astype("float32"), rate=rate) for array in arrays]


def stretches(*arrays):
    analyser = speech.with_bands(speech.analyser(FRAMING, 0.97, np.empty((0, 257))))
    analyses = [analyser(array.astype("float32")) for array in arrays]
    recordings = Ragged(np.array([each.shape[1] for each in analyses]))
    return speech.find_stretches(np.hstack(analyses), recordings, FRAMING)


@pytest.mark.parametrize("sound", [melody, siren, typing])
@pytest.mark.parametrize("options", [{}, {"rate": 8000}, {"window_ms": 32, "hop_ms": 16}])
def test_sounds_that_change_are_refused_only_by_the_classifier(analyse, sound, options):
    samples = sound() + 1e-3 * HISS
    assert len(analyse(replace(PLAIN, **options), samples))
    with pytest.raises(NoSpeechError, match=r"^only music, noise or other sounds$"):
        analyse(replace(ROBUST, **options), samples)


@pytest.mark.parametrize("spectrum", ["power", "magnitude"])
def test_the_classifier_changes_no_frame(analyse, voice, spectrum):
    on, off = (analyse(replace(each, spectrum=spectrum), voice) for each in (ROBUST, PLAIN))
    np.testing.assert_allclose(on, off, atol=1e-4)


@pytest.mark.parametrize("seconds", [0.5, 2])
def test_the_demonstration_voices_are_speech(seconds):
    assert not any(refused(ROBUST, in_memory(speak(n, 0, seconds) for n in range(1, 41))))


def test_few_clipped_words_of_those_voices_are_refused():
    words = in_memory(speak(n, take, 0.3) for n in range(1, 41) for take in range(10))
    assert np.mean(refused(ROBUST, words)) < 0.005


@pytest.mark.parametrize("samples", [HISS, np.sin(2 * np.pi * 440 * TIME)], ids=["hiss", "beep"])
def test_a_steady_sound_as_short_as_a_word_is_refused(samples):
    assert refused(ROBUST, in_memory([samples[:6400]])) == [True]


def test_recordings_are_classified_alike_alone_and_together(voice):
    arrays = [voice, melody(), voice[:4000], HISS[:500], voice[5000:]]
    alone, (spoken, refusals) = [stretches(array) for array in arrays], stretches(*arrays)
    np.testing.assert_array_equal(spoken, np.concatenate([own for own, _ in alone]))
    assert [each is None for each in refusals] == [True, False, True, False, True]


def test_stretches_leave_out_music_and_noise_and_keep_a_quiet_speaker(utterance):
    said = utterance[:32000] / utterance.std()
    parts = [said, melody() / melody().std(), 0 * TIME, said / 30]
    samples = np.concatenate(parts)
    spoken, refusals = stretches(samples + np.resize(HISS, len(samples)) / 1000)
    loud, music, noise, quiet = np.split(spoken, np.cumsum([len(p) // 160 for p in parts[:-1]]))
    assert refusals == [None]
    assert min(loud.mean(), quiet.mean()) > 0.6
    assert not music[25:].any()
    assert not noise[:-25].any()


def test_a_second_of_speech_is_found_in_minutes_of_room_noise(utterance):
    room = np.resize(HISS, 16000 * 280) * utterance.std() / 10
    room[160000:176000] += utterance[8000:24000]
    spoken, refusals = stretches(room)
    assert refusals == [None]
    assert refused(ROBUST, in_memory([room])) == [False]
    assert spoken[990:1110].sum() == spoken.sum() > 60


def test_a_recording_that_is_loud_for_long_needs_surer_speech():
    even = SpeechOdds(np.zeros(250), np.zeros(2), Ragged(np.array([125, 125])))
    assert even.has_speech(loud_seconds=np.array([0.5, 5])).tolist() == [True, False]


def test_recorded_sounds_that_were_not_learnt_from_are_refused(shared):
    folders = [shared / "data/sounds" / name for name in ("noise", "music")]
    paths = [path for folder in folders for path in sorted(folder.iterdir())[1::2]]
    assert np.mean(refused(ROBUST, map(Recording, paths))) >= 0.8


def test_peoples_own_recordings_are_speech(shared):
    paths = sorted((shared / "data/volunteers/audio").rglob("*.mp3"))[::5]
    assert len(paths) > 100
    assert not any(refused(ROBUST, map(Recording, paths)))


@pytest.mark.parametrize("rate", [16000, 8000])
def test_the_loudest_fifth_of_a_second_of_a_phrase_is_speech(shared, rate):
    def loudest(path):
        samples, size = soxr.resample(soundfile.read(path)[0], 16000, rate), rate // 5
        energy = np.cumsum(samples**2)
        return samples[np.argmax(energy[size:] - energy[:-size]) :][:size]

    words = in_memory(map(loudest, sorted((shared / "data/phrases").rglob("*.flac"))), rate)
    assert np.mean(refused(PLAIN, words)) > 0.05
    assert np.mean(refused(ROBUST, words)) < 0.005
