"""Synthetic voices, so that the whole pipeline runs with no data and no download."""

import wave
from pathlib import Path

import numpy as np

from spkframe.base.files import cache_folder
from spkframe.data.prepared import made_once, write_manifest

RATE = 16_000
EDITION = "voices-1"  # names the cached folder: count up when the sound or the lists change
LISTS = {  # voices, takes, and seconds a take
    "train": (range(1, 13), range(5), 3.0),
    "test": (range(1, 13), range(5, 10), 2.0),
    "strangers": (range(13, 17), range(5), 2.0),
}

# Round figures, in Hz, for the formants of five vowels from a 17 cm vocal tract.
VOWELS = np.array(
    [[300, 2250, 3000], [500, 1850, 2550], [720, 1150, 2450], [520, 880, 2450], [330, 900, 2250]]
)
UPPER_FORMANTS = np.array([3500, 4500, 5500, 6500, 7400])
SYLLABLE = 3072  # samples, with the gap that follows


def demo_corpus() -> dict[str, Path]:
    """The manifests `train`, `test` and `strangers`, generated on first use."""
    folder = made_once(cache_folder("demo") / EDITION, _write_corpus)
    return {name: folder / f"{name}.csv" for name in LISTS}


def speak(voice: int, take: int, seconds: float) -> np.ndarray:
    """Float32 samples at 16 kHz: vowels and pauses, from glottal pulses through a vocal tract."""
    person, session = np.random.default_rng([0, voice]), np.random.default_rng([1, voice, take])
    length = round(seconds * RATE)
    count = length // SYLLABLE + 1
    # Multiples of irrational numbers spread any run of voices evenly over pitch and tract length.
    pitch = 90 * 2.6 ** (voice * 0.618 % 1) * session.normal(1, 0.04)
    tract = (0.9 + 0.25 * (voice * 0.414 % 1)) * session.normal(1, 0.008)

    formants = np.hstack([VOWELS, np.tile(UPPER_FORMANTS, (len(VOWELS), 1))]) * tract
    formants *= person.normal(1, 0.04, formants.shape[1]) * person.normal(1, 0.03, formants.shape)
    spoken = formants[session.permutation(count + len(VOWELS))[:count] % len(VOWELS)]
    spoken *= session.normal(1, 0.025, spoken.shape)
    tilt = person.uniform(0.6, 1.1) + session.normal(0, 0.03)

    source = _glottis(pitch, person.uniform(0.01, 0.04), count, session)
    syllables = np.fft.irfft(np.fft.rfft(source) * _vocal_tract(spoken, tilt))
    loudness = session.uniform(0.5, 1, count) / syllables.std(axis=1)
    loudness[session.integers(3, 6) :: 6] = 0  # pauses
    envelope = np.sin(np.pi * np.minimum(np.arange(SYLLABLE) / (0.9 * SYLLABLE), 1)).clip(0) ** 0.7
    speech = (syllables * loudness[:, None] * envelope).ravel()[:length]
    noise = 3e-4 * session.standard_normal(length, np.float32)
    return (session.uniform(0.05, 0.1) * speech + noise).clip(-1, 1).astype(np.float32)


def _glottis(pitch: float, breath: float, count: int, rng: np.random.Generator) -> np.ndarray:
    """Syllables × samples of pulses whose pitch glides, with breath noise."""
    first, last = pitch / RATE * rng.normal(1, 0.06, (2, count))
    cycles = np.linspace(first, last, SYLLABLE + 1, axis=1).cumsum(axis=1)
    pulses = np.diff(np.floor(cycles)).astype(np.float32)
    return pulses + breath * rng.standard_normal(pulses.shape, np.float32)


def _vocal_tract(formants: np.ndarray, tilt: float) -> np.ndarray:
    """Syllables × frequencies: the response of resonators in parallel, falling with frequency."""
    hertz = np.fft.rfftfreq(SYLLABLE, 1 / RATE).astype(np.float32)
    centres = formants[..., None].astype(np.float32)
    detuning = (hertz - centres) / (30 + 0.02 * centres)
    gain = 1 / (1 + detuning**2)
    response = gain.sum(axis=1) - 1j * (gain * detuning).sum(axis=1)
    return response / (1 + hertz / 500) ** tilt


def _write_corpus(folder: Path) -> None:
    for name, (voices, takes, seconds) in LISTS.items():
        rows = []
        for voice in voices:
            speaker = f"voice{voice:02}"
            for take in takes:
                file = f"{speaker}-{take}.wav"
                _write_wav(folder / file, speak(voice, take, seconds))
                rows.append((file, speaker, take))
        write_manifest(folder / f"{name}.csv", ("path", "speaker", "session"), rows)


def _write_wav(path: Path, samples: np.ndarray) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, len(samples), "NONE", ""))
        file.writeframes((samples * 32767).round().astype(np.int16).tobytes())
