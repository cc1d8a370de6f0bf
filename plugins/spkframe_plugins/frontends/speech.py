"""Which frames hold speech. Every threshold is relative, so that gain changes nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from math import ceil

import numpy as np

from spkframe import NoSpeechError, UnreadableError

from .framing import Framing

MIN_SPEECH_MS = 150
CLICK_MS = 70
"""The longest click that cannot set the level."""
CLICK_DB = 12
"""How far a click stands above the level, or above the frames around it."""
STEADY_DB = 6
"""Noise and hum vary by less than this in the voice band, and speech by more."""
VOICE_BAND_HZ = (300, 3400)
FRICATIVE_CROSSINGS = 2500
"""Zero crossings a second above which a weak frame sounds like a fricative."""

OFFSET, ENERGY, DIFFERENCE, VOICE, CROSSINGS = range(5)
"""The rows of measures: DC; energy of the frame, its first difference and its voice band; rate
of zero crossings."""


@dataclass(frozen=True)
class Sound:
    """A recording's measures, and the frames that are neither digital silence nor a click."""

    measures: np.ndarray
    usable: np.ndarray
    framing: Framing

    def level(self, row: int = ENERGY) -> float:
        return robust_level(self.measures[row, self.usable], self.framing)

    def within(self, range_db: float, row: int = ENERGY) -> np.ndarray:
        """The usable frames that come within `range_db` of the level."""
        return self.usable & (self.measures[row] >= self.level(row) * ratio(-range_db))


Detector = Callable[[Sound, float], np.ndarray]


def by_thresholds(sound: Sound, range_db: float) -> np.ndarray:
    """Stretches of audible or fricative frames that somewhere come within half the range."""
    hissing = sound.measures[CROSSINGS] > FRICATIVE_CROSSINGS
    candidates = sound.within(range_db) | (hissing & sound.within(range_db * 3 / 4, DIFFERENCE))
    stretches = np.cumsum(~candidates)
    return candidates & np.isin(stretches, stretches[sound.within(range_db / 2)])


DETECTORS: dict[str, Detector] = {
    "energy": Sound.within,
    "multi_threshold": by_thresholds,
    "none": lambda sound, range_db: sound.usable,
}


def measure(run: np.ndarray, framing: Framing, detector: Detector) -> tuple[np.ndarray, np.ndarray]:
    """What `detector` needs to know of a run (measures × frames), and its power spectra."""
    frames = framing.split(run)
    offsets = frames.mean(1)
    centred = frames - offsets[:, None]
    differences = framing.tails(run[1:] - run[:-1])
    spectra = framing.spectra(run, offsets)
    rows = [offsets, _energy(centred), _energy(differences), spectra @ _voice_weights(framing)]
    if detector is by_thresholds:
        signs = centred > 0
        rows.append((signs[:, 1:] != signs[:, :-1]).mean(1, dtype=np.float32) * framing.rate)
    return np.array(rows), spectra


def find_sound(measures: np.ndarray, framing: Framing) -> Sound:
    """Set aside digital silence and clicks, and refuse what is left if it is short or steady."""
    if not np.isfinite(measures).all():
        raise UnreadableError("its samples are too large to analyse")
    overlap = ceil(framing.size / framing.hop)
    # A constant keeps only float32's rounding of its DC.
    live = ~_widen(measures[ENERGY] <= 1e-11 * measures[OFFSET] ** 2, overlap)
    require_enough(live.sum(), framing)
    heard = Sound(measures, live, framing)
    usable = live & ~_clicks(heard, overlap + 1)
    require_enough(usable.sum(), framing)
    sound = Sound(measures, usable, framing)
    # A buzz is a train of clicks, and dropping some of them would make it look unsteady.
    if _is_steady(sound) or (usable.sum() < live.sum() and _is_steady(heard)):
        brief = ", or one sound too short to judge" * bool(live.sum() < framing.count(600))
        raise NoSpeechError(f"no speech: only steady noise or hum{brief}")
    return sound


def require_enough(frames: int, framing: Framing) -> None:
    if frames < framing.count(MIN_SPEECH_MS):
        raise NoSpeechError(f"no speech: silent, or too short to judge (under {MIN_SPEECH_MS} ms)")


def robust_level(energies: np.ndarray, framing: Framing) -> float:
    """The peak of `energies` without the top 0.1%, or as many as a click touches if more."""
    touched = framing.count(CLICK_MS + 1000 * framing.size / framing.rate)
    rank = min(max(touched, len(energies) // 1000), len(energies))
    return float(np.partition(energies, -rank)[-rank])


def ratio(decibels: float) -> float:
    return 10 ** (decibels / 10)


def _clicks(sound: Sound, reach: int) -> np.ndarray:
    """Frames far above the level, and loud ones far sharper than those `reach` away."""
    sharpness = sound.measures[DIFFERENCE]
    padded = np.concatenate([np.zeros(reach), sharpness * sound.usable, np.zeros(reach)])
    isolated = sharpness > np.maximum(padded[: -2 * reach], padded[2 * reach :]) * ratio(CLICK_DB)
    return sound.within(-CLICK_DB) | (isolated & sound.within(0, DIFFERENCE))


def _is_steady(sound: Sound) -> bool:
    # A hum beats with the frames: smooth that, and cover its leakage into the voice band.
    voice = (sound.measures[VOICE] + ratio(-25) * sound.measures[ENERGY])[sound.usable]
    voice = np.sort(np.convolve(voice, np.ones(sound.framing.count(60)), "valid"))
    return robust_level(voice, sound.framing) < voice[len(voice) // 10] * ratio(STEADY_DB)


def _energy(frames: np.ndarray) -> np.ndarray:
    return np.vecdot(frames, frames) / frames.shape[1]


def _widen(marked: np.ndarray, reach: int) -> np.ndarray:
    return np.convolve(marked, np.ones(2 * reach + 1, bool))[reach:-reach]


@cache
def _voice_weights(framing: Framing) -> np.ndarray:
    """From a power spectrum to the voice band's energy before pre-emphasis."""
    low, high = VOICE_BAND_HZ
    hz = framing.frequencies
    emphasis = abs(1 - framing.pre_emphasis * np.exp(2j * np.pi * hz / framing.rate)) ** 2
    inside = (low <= hz) & (hz <= high)
    return np.divide(1 / len(hz), emphasis, out=np.zeros(len(hz), np.float32), where=inside)
