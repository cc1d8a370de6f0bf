"""What the speech classifier learns from: band powers of speech and other sounds, mixed afresh.

Rooms and changes of speed act on samples, once. Mixing, colouring and changes of tempo act on band
powers, which is quick enough for every example to be new.
"""

import csv
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr
import synthetic
from scipy import ndimage, signal
from synthetic import RATE, Random, between

from spkframe import Recording
from spkframe.data.demo import speak
from spkframe_plugins.frontends import speech
from spkframe_plugins.frontends.framing import Framing
from spkframe_plugins.frontends.spectra import ENERGY, Analyser
from spkframe_plugins.frontends.speech import ratio
from spkframe_plugins.frontends.speech_bands import BAND_EDGES_HZ, BANDS

DATA = Path(os.environ.get("SPKFRAME_SHARED") or Path(__file__).parents[3] / "shared") / "data"
BACKGROUNDS = ("background/all.csv", "volunteers/background.csv")
HOP = RATE // 100
"""A pool's clips have a frame every 10 ms, and examples take about every other one."""
CENTRES_HZ = BAND_EDGES_HZ[1:-1]


class Clip(NamedTuple):
    powers: np.ndarray
    """Frames × bands, with a mean total of 1."""
    spoken: np.ndarray
    """Whether each frame is speech."""


@dataclass
class Pools:
    """The clips that examples are mixed from."""

    voices: list[Clip]
    recorded: list[Clip]
    synthetic: list[Clip]
    hisses: list[Clip]


def read(path: Path) -> np.ndarray:
    return np.concatenate(list(Recording(path).blocks(RATE)))


def background_speech() -> Iterator[np.ndarray]:
    for manifest in BACKGROUNDS:
        with (DATA / manifest).open(newline="") as file:
            yield from (
                read((DATA / manifest).parent / row["path"]) for row in csv.DictReader(file)
            )


def allowed_sounds(folder: str) -> list[np.ndarray]:
    """Every other file of a folder of sounds. The rest are for testing."""
    return [read(path) for path in sorted((DATA / "sounds" / folder).iterdir())[::2]]


def make_pools(rng: Random) -> Pools:
    rooms = allowed_sounds("rooms")

    def clip(samples: np.ndarray, spoken: bool = False, speed: float = 1, wet: float = 0) -> Clip:
        """With its frequencies multiplied by `speed`, and in a room with probability `wet`."""
        samples = soxr.resample(samples.astype(np.float32), RATE * speed, RATE, "LQ")
        analyser = _analyser(round(HOP / speed), [np.hamming, np.hanning][rng.integers(2)])
        analysis = analyser(samples)
        labels = _spoken(analysis[ENERGY]) & spoken
        if rng.random() < wet:
            response = (
                rooms[rng.integers(len(rooms))] if rng.random() < 0.5 else synthetic.room(rng)
            )
            heard = signal.fftconvolve(samples, response.astype(np.float32))
            analysis = analyser(heard[abs(response).argmax() :][: len(samples)])
        powers = np.ascontiguousarray(analysis[speech.SUMMARIES : speech.AFTER_BANDS].T)
        return Clip(powers / (powers.sum(1).mean() + 1e-20), labels)

    # A voice with its frequencies raised stands in for a child's.
    voices = [
        clip(samples, True, speed, wet)
        for samples in background_speech()
        for speed, wet in [(1, 0), (between(rng, 0.85, 1.15), 1), (between(rng, 0.85, 1.65), 0.4)]
    ]
    voices += [clip(speak(voice, 0, 4), True, wet=0.4) for voice in range(1000, 1150)]
    recorded = [
        clip(samples[:: rng.choice([1, 1, 1, -1])], speed=between(rng, 0.6, 1.5), wet=0.3)
        for folder in ("noise", "music", "events")
        for samples in allowed_sounds(folder)
        for _ in range(60 if folder == "music" else 24)
    ]
    made = [
        clip(kind(rng), wet=0.5)
        for kind, share in synthetic.SHARES.items()
        for _ in range(round(4500 * share))
    ]
    return Pools(voices, recorded, made, [clip(synthetic.hiss(rng)) for _ in range(150)])


def example(pools: Pools, frames: int, rng: Random) -> Clip:
    """Speech, another sound, or one after the other, in noise and through some microphone."""
    if frames > 100 and rng.random() < 0.3:
        first = int(rng.integers(25, frames - 25))
        one, other = (_foreground(pools, length, rng) for length in (first, frames - first))
        powers = np.vstack([one.powers, other.powers * ratio(rng.normal(0, 6))])
        spoken = np.append(one.spoken, other.spoken)
    else:
        powers, spoken = _foreground(pools, frames, rng)
    if rng.random() < 0.5:
        behind = _stretch(_other_sound(pools, rng), frames, rng).powers
        powers = powers + _below(behind, powers, rng.uniform(5, 30))
    if rng.random() < 0.7:
        behind = _stretch(_pick(pools.hisses, rng), frames, rng).powers
        powers = powers + _below(behind, powers, rng.uniform(8, 55))
    return Clip(powers * _microphone(rng), spoken)


def _foreground(pools: Pools, frames: int, rng: Random) -> Clip:
    choice = rng.random()
    if choice < 0.33:
        return _stretch(_pick(pools.voices, rng), frames, rng)
    if choice < 0.46:
        return _words(_pick(pools.voices, rng), frames, rng)
    return _stretch(
        _other_sound(pools, rng) if choice < 0.97 else _pick(pools.hisses, rng), frames, rng
    )


def _other_sound(pools: Pools, rng: Random) -> Clip:
    return _pick(pools.recorded if rng.random() < 0.4 else pools.synthetic, rng)


def _pick(clips: list[Clip], rng: Random) -> Clip:
    return clips[rng.integers(len(clips))]


def _stretch(clip: Clip, frames: int, rng: Random, tempo: float = 1) -> Clip:
    """Frames around a loud one, at about this tempo."""
    loudness = np.sqrt(clip.powers.sum(1)).cumsum()
    anchor = loudness.searchsorted(rng.random() * loudness[-1])
    offsets = 2 * np.arange(frames) * tempo * between(rng, 0.75, 1.25)
    first = max(0, min(anchor - offsets[-1] * rng.random(), len(loudness) - offsets[-1] - 1))
    chosen = (first + offsets).astype(int) % len(loudness)
    return Clip(clip.powers[chosen], clip.spoken[chosen])


def _words(clip: Clip, frames: int, rng: Random) -> Clip:
    """Syllables drawn out and set apart, as in a command or a string of digits."""
    powers, spoken = np.zeros((frames, BANDS), np.float32), np.zeros(frames, bool)
    start = int(rng.integers(max(1, min(frames - 20, 50))))
    while start < frames - 8:
        length = min(int(rng.integers(10, 36)), frames - start)
        word = _stretch(clip, length, rng, tempo=between(rng, 0.45, 1.2))
        fade = np.minimum(np.arange(1, length + 1) / 3, np.arange(length, 0, -1) / 6).clip(0, 1)
        powers[start : start + length] = word.powers * fade[:, None] ** 4
        spoken[start : start + length] = word.spoken
        start += length + int(between(rng, 5, 150))
    ringing = rng.choice([0, rng.uniform(0.2, 0.7)])
    return Clip(signal.lfilter([1], [1, -ringing], powers, axis=0), spoken)


def _below(sound: np.ndarray, other: np.ndarray, decibels: float) -> np.ndarray:
    return sound * float(other.mean() / (sound.mean() + 1e-20) * ratio(-decibels))


def _microphone(rng: Random) -> np.ndarray:
    """A gain for each band: uneven, and often cut off at either end, as a call is."""
    knots = rng.normal(0, rng.uniform(0, 6), 6) + rng.normal(0, 4) * np.linspace(-1, 1, 6)
    gains = 10 ** (np.interp(np.linspace(0, 5, BANDS), range(6), knots) / 10)
    choice = rng.random()
    if choice < 0.2:
        gains /= 1 + (between(rng, 150, 380) / CENTRES_HZ) ** rng.choice([4, 12])
    if 0.05 < choice < 0.4:
        gains /= 1 + (CENTRES_HZ / between(rng, 3000, 4600)) ** rng.choice([12, 40])
    return gains.astype(np.float32)


def _spoken(energies: np.ndarray) -> np.ndarray:
    """Frames within 25 dB of the loud ones and clear of the noise, and pauses under 0.15 s."""
    quiet, loud = np.quantile(energies, [0.05, 0.95])
    audible = energies > np.clip(quiet * ratio(8), loud * ratio(-25), loud * ratio(-10))
    audible = ndimage.binary_opening(audible, np.ones(5))
    return ndimage.binary_closing(np.pad(audible, 15), np.ones(15))[15:-15]


@cache
def _analyser(hop: int, window: Callable[[int], np.ndarray]) -> Analyser:
    framing = Framing(RATE, 400, hop)
    nothing = np.empty((0, len(framing.frequencies)))
    return speech.with_bands(speech.analyser(framing, 0.97, nothing, window=window))
