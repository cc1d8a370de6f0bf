"""Numbered synthetic noises, rooms and telephone lines. A number always gives the same sound."""

from functools import cache

import numpy as np

from spkframe import Transform
from spkframe_plugins.augmenters.filters import Filter, shaped

RATE, LINE_RATE = Transform.rate, 8000
VARIETIES = 120
"""Of each kind of sound. They are made when first needed, and kept."""
NOISE_SAMPLES, RESPONSE_SAMPLES, LINE_TAPS = 1 << 15, 1 << 13, 128


@cache
def noise(number: int) -> np.ndarray:
    """Two seconds of noise, which can be looped."""
    rng = np.random.default_rng([0, number])
    source = _SOURCES[number % len(_SOURCES)](rng)
    hz = np.fft.rfftfreq(NOISE_SAMPLES, 1 / RATE)
    slope = (1 + hz / rng.uniform(100, 1000)) ** -rng.uniform(0, 1.5)
    return shaped(source, slope * _colouring(hz, 5, rng))


@cache
def room(number: int) -> Filter:
    """The direct sound and a tail of decaying noise, heard through a microphone."""
    rng = np.random.default_rng([1, number])
    seconds = np.arange(RESPONSE_SAMPLES) / RATE
    reverberation_time, direct_db = rng.uniform(0.2, 0.8), rng.uniform(-12, 6)
    response = rng.standard_normal(RESPONSE_SAMPLES) * 1000 ** (-seconds / reverberation_time)
    response[seconds < rng.uniform(0.002, 0.01)] = 0
    lead = 64  # the colouring rings before the direct sound as well as after
    response = np.append(np.zeros(lead), response[:-lead])
    response[lead] = np.linalg.norm(response) * 10 ** (direct_db / 20)
    response = shaped(response, _colouring(np.fft.rfftfreq(RESPONSE_SAMPLES, 1 / RATE), 3, rng))
    return Filter(response / np.linalg.norm(response), lead)


@cache
def line(number: int) -> Filter:
    """A handset, and a pass band of about 300 to 3,400 Hz, at `LINE_RATE`."""
    rng = np.random.default_rng([2, number])
    hz = np.fft.rfftfreq(LINE_TAPS, 1 / LINE_RATE)
    low, high = rng.uniform(250, 330), rng.uniform(3300, 3500)
    band = (hz / low) ** 6 / np.sqrt((1 + (hz / low) ** 12) * (1 + (hz / high) ** 40))
    taps = np.fft.fftshift(np.fft.irfft(band * _colouring(hz, 1, rng)))
    return Filter(taps * np.hanning(LINE_TAPS + 1)[:-1], LINE_TAPS // 2)


def _colouring(hz: np.ndarray, deviation_db: float, rng: np.random.Generator) -> np.ndarray:
    """Gains that wander smoothly from octave to octave, as a microphone's do."""
    octaves = 62.5 * 2.0 ** np.arange(8)
    return np.interp(hz, octaves, 10 ** (rng.normal(0, deviation_db, len(octaves)) / 20))


def _wandering(per_second: float, rng: np.random.Generator) -> np.ndarray:
    """A curve of about unit deviation through this many random points a second."""
    points = rng.standard_normal(round(per_second * NOISE_SAMPLES / RATE))
    steps = np.linspace(0, len(points), NOISE_SAMPLES, endpoint=False)
    return np.interp(steps, np.arange(len(points) + 1), np.append(points, points[0]))


def _hiss(rng: np.random.Generator) -> np.ndarray:
    return rng.standard_normal(NOISE_SAMPLES, np.float32)


def _gusts(rng: np.random.Generator) -> np.ndarray:
    return _hiss(rng) * np.exp(0.5 * _wandering(rng.uniform(2, 20), rng))


def _crackle(rng: np.random.Generator) -> np.ndarray:
    return _hiss(rng) * np.exp(_wandering(200, rng))


def _pulses(hz: np.ndarray) -> np.ndarray:
    """One pulse in each cycle of a pitch that is given for each sample."""
    return np.diff(np.floor(np.cumsum(hz / RATE)), prepend=0) - hz / RATE


def _engine(rng: np.random.Generator) -> np.ndarray:
    return _pulses(rng.uniform(25, 220) * np.exp(0.05 * _wandering(3, rng))) + 0.04 * _hiss(rng)


def _babble(rng: np.random.Generator) -> np.ndarray:
    """Several buzzes, each with a voice's pitch and the rhythm of syllables."""
    pitches = (rng.uniform(90, 250) * np.exp(0.1 * _wandering(4, rng)) for _ in range(4))
    voices = [_pulses(hz) * np.maximum(_wandering(8, rng) + 0.5, 0) for hz in pitches]
    return np.sum(voices, axis=0) + 0.02 * _hiss(rng)


def _music(rng: np.random.Generator) -> np.ndarray:
    """Chords of three notes with their overtones, each struck and left to fade."""
    chords = int(rng.choice([2, 4, 8]))
    length, overtones = NOISE_SAMPLES // chords, np.arange(1, 13)
    notes = 55 * 2 ** (rng.integers(0, 48, (chords, 3, 1)) / 12)
    bins = np.rint(notes * overtones * length / RATE).astype(int)
    spectra = np.zeros((chords, bins.max() + 1), complex)
    phases = np.exp(2j * np.pi * rng.random(bins.shape))
    spectra[np.arange(chords)[:, None, None], bins] = phases / overtones
    fading = np.exp(-np.arange(length) / RATE * rng.uniform(0, 5))
    music = (np.fft.irfft(spectra, length) * fading).ravel()
    return music + 0.03 * music.std() * _hiss(rng)


_SOURCES = (_hiss, _gusts, _crackle, _engine, _babble, _music)
