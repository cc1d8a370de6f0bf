"""Sounds that are not speech, made up at random: music, sirens, typing, engines, wind and calls.

Few recorded sounds may be learnt from, and these stand in for all the kinds that they lack.
"""

from collections.abc import Callable

import numpy as np
from scipy import fft, signal

RATE = 16_000
LENGTH = 5 * RATE
TIME = np.arange(LENGTH) / RATE
CHORDS: list[list[float]] = [[0], [0], [0], [0, 0.05], [-0.1, 0, 0.13], [0, 2], [0, 2, 4]]
"""In degrees of a scale. Fractions are players who are slightly out of tune."""
Random = np.random.Generator


def between(rng: Random, low: float, high: float) -> float:
    """A number whose logarithm is uniform."""
    return float(low * (high / low) ** rng.random())


def wander(rng: Random, hertz: float, length: int = LENGTH) -> np.ndarray:
    """A random curve of about unit deviation that turns this often a second."""
    knots = rng.standard_normal(int(length / RATE * hertz) + 2)
    return np.interp(np.arange(length) * hertz / RATE, np.arange(len(knots)), knots)


def coloured(samples: np.ndarray, rng: Random, resonances: int = 3) -> np.ndarray:
    """The samples at unit power, through a random tilt and fixed resonances."""
    points = fft.next_fast_len(len(samples), real=True)
    hz = fft.rfftfreq(points, 1 / RATE)
    gain = np.full(len(hz), between(rng, 0.02, 1))
    for _ in range(rng.integers(resonances + 1)):
        centre = between(rng, 120, 6000)
        gain += 1 / (1 + ((hz - centre) / (centre * between(rng, 0.02, 0.5))) ** 2)
    gain /= (1 + hz / between(rng, 100, 3000)) ** rng.uniform(-0.3, 1.5)
    return unit(fft.irfft(fft.rfft(samples, points) * gain, points)[: len(samples)])


def unit(samples: np.ndarray) -> np.ndarray:
    return samples / (samples.std() + 1e-12)


def timbre(rng: Random) -> np.ndarray:
    """The amplitudes of 64 harmonics."""
    amplitudes = np.arange(1, 65) ** -rng.uniform(0.3, 2.5) * np.exp(rng.normal(0, 0.6, 64))
    amplitudes[1::2] *= rng.choice([1, 1, 0.1])
    return amplitudes


def tone(pitch: np.ndarray, harmonics: np.ndarray) -> np.ndarray:
    """A periodic sound that follows a pitch in Hz, given for each sample."""
    audible = harmonics[: max(1, int(RATE / 2 / pitch.max()))]
    phases = np.exp(1j * np.arange(len(audible)) ** 2)
    cycle = fft.irfft(np.append(0, audible * phases), 8192)
    return unit(cycle)[(pitch.cumsum() * (8192 / RATE)).astype(int) % 8192]


def envelope(length: int, attack: float, decay: float, release: float = 0.02) -> np.ndarray:
    """A rise, an exponential decay and a release, each in seconds."""
    time = TIME[:length]
    return (
        np.minimum(time / attack, 1) * np.exp(-time / decay) * np.minimum(time[::-1] / release, 1)
    )


def add(samples: np.ndarray, seconds: float, sound: np.ndarray) -> None:
    place = samples[int(seconds * RATE) :][: len(sound)]
    place += sound[: len(place)]


def onsets(rng: Random, gap: float) -> np.ndarray:
    """Times about `gap` seconds apart, from clockwork to haphazard."""
    gaps = gap * np.exp(rng.normal(0, rng.choice([0, 0.1, 0.4, 0.8]), int(10 / gap) + 1))
    times = gaps.cumsum() - gaps[0] * rng.random()
    return times[times < TIME[-1]]


def knock(rng: Random, decay: float) -> np.ndarray:
    """Something struck: a burst of noise and a few ringing modes."""
    length = min(LENGTH, int(6 * decay * RATE) + 200)
    sound = coloured(rng.standard_normal(length), rng) * between(rng, 0.03, 1)
    for _ in range(rng.integers(5)):
        sound += rng.random() * np.sin(2 * np.pi * between(rng, 50, 5000) * TIME[:length])
    return unit(sound) * envelope(length, between(rng, 2e-4, 5e-3), decay)


def instrument(rng: Random, beat: float, scale: np.ndarray) -> np.ndarray:
    """A melody or chords, plucked, struck or held, on a scale in Hz."""
    samples, harmonics = np.zeros(LENGTH), timbre(rng)
    # Strings dull as they ring, brass brightens, and synthesisers sweep a filter either way.
    duller = harmonics / (1 + (np.arange(64) / between(rng, 1.5, 30)) ** 3)
    brightness = abs(rng.choice([0, 0, 1]) - np.exp(-TIME / between(rng, 0.03, 1)))
    attack, decay = between(rng, 0.002, 0.2), between(rng, 0.08, 8)
    held, note = between(rng, 0.5, 2), rng.integers(len(scale))
    vibrato = rng.choice([0, 0, 0.005, 0.02]) * np.sin(2 * np.pi * rng.uniform(4, 7) * TIME)
    scoop = rng.choice([0, 0, 0, 0.06, -0.1]) * np.exp(-TIME / between(rng, 0.02, 0.1))
    chord = CHORDS[rng.integers(len(CHORDS))]
    start, beat = 0.0, beat * rng.choice([1, 1, 2, 4])
    while start < TIME[-1]:
        lasts = beat * rng.choice([1, 1, 1, 2, 3])
        length = min(LENGTH, int(lasts * held * RATE))
        note = np.clip(note + rng.integers(-3, 4), 0, len(scale) - 1)
        loudness = envelope(length, attack, decay) * rng.uniform(0.4, 1) * (rng.random() > 0.12)
        for degree in chord:
            hz = np.interp(note + degree, np.arange(len(scale)), scale)
            pitch = hz * (1 + vibrato[:length] - scoop[:length])
            bright, dull = tone(pitch, harmonics), tone(pitch, duller)
            add(samples, start, loudness * (dull + brightness[:length] * (bright - dull)))
        start += lasts
    return coloured(samples, rng)


def drums(rng: Random, beat: float) -> np.ndarray:
    samples = np.zeros(LENGTH)
    for _ in range(rng.integers(1, 4)):
        hit, pattern = knock(rng, between(rng, 0.01, 0.15)), rng.random(8) < rng.uniform(0.2, 0.9)
        for index, start in enumerate(np.arange(0, TIME[-1], beat)):
            add(samples, start, hit * pattern[index % 8] * rng.uniform(0.6, 1))
    return unit(samples)


def music(rng: Random) -> np.ndarray:
    beat = between(rng, 0.1, 0.4)
    semitones = (12 * np.arange(5)[:, None] + [0, 2, 4, 5, 7, 9, 11]).ravel()
    scale = between(rng, 45, 90) * 2 ** (semitones / 12)
    parts = [instrument(rng, beat, scale) for _ in range(rng.choice([1, 1, 2, 3]))]
    if rng.random() < 0.4:
        parts.append(drums(rng, beat))
    return np.dot([between(rng, 0.3, 1) for _ in parts], parts)


def siren(rng: Random) -> np.ndarray:
    """Wails, yelps, two-tone horns and beepers."""
    phase = 2 * np.pi * (between(rng, 0.15, 10) * TIME + rng.random())
    sweep = [np.sin(phase), signal.square(phase), signal.sawtooth(phase, rng.random())]
    pitch = between(rng, 300, 2200) * 2 ** (rng.uniform(0, 0.7) * sweep[rng.integers(3)])
    gate = signal.square(phase * rng.choice([0.5, 1]), rng.uniform(0.3, 0.8)) > 0
    sound = tone(pitch, timbre(rng)) * (gate if rng.random() < 0.35 else 1)
    return coloured(sound * np.exp(rng.uniform(0, 0.5) * wander(rng, 2)), rng)


def impacts(rng: Random) -> np.ndarray:
    """Typing, steps, knocks, claps and crockery."""
    samples, decay = np.zeros(LENGTH), between(rng, 0.002, 0.15)
    hits = [knock(rng, decay * between(rng, 0.5, 2)) for _ in range(rng.integers(1, 7))]
    for start in onsets(rng, between(rng, 0.05, 1)):
        add(samples, start, hits[rng.integers(len(hits))] * between(rng, 0.25, 1))
    return samples


def engine(rng: Random) -> np.ndarray:
    """Motors, saws and insects: a pitch that drifts, with noise."""
    drift = wander(rng, between(rng, 0.3, 5))
    buzz = tone(between(rng, 15, 400) * np.exp(between(rng, 0.005, 0.4) * drift), timbre(rng))
    noise = rng.standard_normal(LENGTH) * between(rng, 0.02, 1)
    return coloured((buzz + noise) * np.exp(rng.uniform(0, 0.7) * drift), rng, 5)


def wind(rng: Random) -> np.ndarray:
    """Noises that swell and fade: wind, waves, traffic, rustling and breath."""
    hertz, depth = between(rng, 0.3, 25), between(rng, 0.1, 2)
    parts = [
        coloured(rng.standard_normal(LENGTH), rng) * np.exp(depth * wander(rng, hertz))
        for _ in range(rng.integers(1, 4))
    ]
    return np.sum(parts, axis=0)


def calls(rng: Random) -> np.ndarray:
    """Barks, cries, birds and coughs: repeated, and higher or rougher than a voice."""
    samples, harmonics = np.zeros(LENGTH), timbre(rng)
    hz, lasts, rough = between(rng, 450, 3500), between(rng, 0.05, 1.2), between(rng, 0.01, 10)
    arch, slope = rng.uniform(-0.1, 0.5), rng.normal(0, 0.3)
    for start in onsets(rng, lasts * between(rng, 1.1, 5)):
        length = int(lasts * between(rng, 0.7, 1.4) * RATE)
        along = np.linspace(-1, 1, length)
        contour = slope * along / 2 - arch * along**2 + 0.03 * wander(rng, 20, length)
        pitch = np.minimum(hz * between(rng, 0.9, 1.1) * np.exp(contour), 7000)
        sound = tone(pitch, harmonics) + rough * rng.standard_normal(length)
        shape = envelope(length, lasts * between(rng, 0.03, 0.4), lasts, lasts / 3)
        add(samples, start, sound * shape * rng.uniform(0.4, 1))
    return coloured(samples, rng, 4)


def hiss(rng: Random) -> np.ndarray:
    """Steady noise, sometimes with the hum of the mains."""
    hum = tone(np.full(LENGTH, rng.choice([50.0, 60, 100, 120])), timbre(rng))
    return coloured(rng.standard_normal(LENGTH), rng, 1) + hum * rng.choice([0, 0, 0.3, 3])


def room(rng: Random) -> np.ndarray:
    """An impulse response: the direct sound, and a tail of decaying noise."""
    seconds = between(rng, 0.15, 1.8)
    time = TIME[: int(seconds * RATE)]
    tail = coloured(rng.standard_normal(len(time)), rng, 2) * 1e-3 ** (time / seconds)
    return np.append(between(rng, 0.1, 2), tail / np.linalg.norm(tail))


SHARES: dict[Callable[[Random], np.ndarray], float] = {
    music: 0.4,
    siren: 0.1,
    impacts: 0.14,
    engine: 0.1,
    wind: 0.1,
    calls: 0.16,
}
"""Each kind of sound, and its share of those that are learnt from."""
