"""Which frames and recordings hold speech. Thresholds are relative, so gain changes nothing."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from math import ceil

import numpy as np

from spkframe import NoSpeechError, Refusal, UnreadableError
from spkframe_plugins.frontends.framing import Framing
from spkframe_plugins.frontends.ragged import Ragged
from spkframe_plugins.frontends.spectra import (
    CROSSINGS,
    DIFFERENCE,
    ENERGY,
    FILTERED,
    OFFSET,
    Analyser,
)
from spkframe_plugins.frontends.speech_bands import BANDS, band_filters, emphasis, frames_a_step
from spkframe_plugins.frontends.speech_classifier import SpeechOdds, speech_odds

MIN_SPEECH_MS = 150
WORD_MS = 600
"""A sound shorter than this may be one word, however steady it is."""
CLICK_MS = 70
"""The longest click that cannot set the level."""
CLICK_DB = 12
"""How far a click stands above the level, or above the frames around it."""
LOUD_DB = 15
"""How far below the level a frame is still loud."""
STEADY_DB = 6
"""Noise and hum vary by less than this in the voice band, and speech by more."""
VOICE_BAND_HZ = (300, 3400)
FRICATIVE_CROSSINGS = 2500
"""Zero crossings a second above which a weak frame sounds like a fricative."""

VOICE, SUMMARIES = FILTERED, FILTERED + 1
"""Rows of an analysis: the voice band's energy, and the first of the front-end's own."""
AFTER_BANDS = SUMMARIES + BANDS
"""The first of the front-end's own rows if the analyser is `with_bands`."""


@dataclass(frozen=True)
class Sound:
    """Some recordings' analysis, and the frames that are neither digital silence nor a click."""

    analysis: np.ndarray
    usable: np.ndarray
    recordings: Ragged
    framing: Framing

    @cached_property
    def kept(self) -> Ragged:
        """The recordings, with only their usable frames."""
        return self.recordings.only(self.usable)

    @cached_property
    def level(self) -> np.ndarray:
        """For each frame, the level of its recording."""
        return self._level_of(ENERGY)

    def within(self, range_db: float, row: int = ENERGY) -> np.ndarray:
        """The usable frames that come within `range_db` of the row's level."""
        level = self.level if row == ENERGY else self._level_of(row)
        return self.usable & (self.analysis[row] >= level * ratio(-range_db))

    def _level_of(self, row: int) -> np.ndarray:
        energies = self.analysis[row][self.usable]
        levels = self.kept.ranked(energies, level_rank(self.kept, self.framing))
        return self.recordings.spread(levels)


Detector = Callable[[Sound, float], np.ndarray]


def by_thresholds(sound: Sound, range_db: float) -> np.ndarray:
    """Stretches of audible or fricative frames that somewhere come within half the range."""
    hissing = sound.analysis[CROSSINGS] > FRICATIVE_CROSSINGS / sound.framing.rate
    candidates = sound.within(range_db) | (hissing & sound.within(range_db * 3 / 4, DIFFERENCE))
    stretches = np.cumsum(~candidates) + sound.recordings.owners
    return candidates & np.isin(stretches, stretches[sound.within(range_db / 2)])


DETECTORS: dict[str, Detector] = {
    "energy": Sound.within,
    "multi_threshold": by_thresholds,
    "none": lambda sound, range_db: sound.usable,
}


def analyser(
    framing: Framing,
    pre_emphasis: float,
    filters: np.ndarray,
    magnitudes: bool = False,
    window: Callable[[int], np.ndarray] = np.hamming,
) -> Analyser:
    """One that measures the voice band, as it was before pre-emphasis, and applies `filters`."""
    low, high = VOICE_BAND_HZ
    hz = framing.frequencies
    inside, gains = (low <= hz) & (hz <= high), emphasis(framing, pre_emphasis)
    voice = np.divide(1 / len(hz), gains, out=np.zeros(len(hz)), where=inside)
    on_power = 1 if magnitudes else 1 + len(filters)
    filters = np.vstack([voice, filters])
    return Analyser(framing, window(framing.size), pre_emphasis, filters, on_power)


@cache
def with_bands(plain: Analyser) -> Analyser:
    """What `analyser` gave, with the speech classifier's bands before the front-end's filters."""
    bands = band_filters(plain.framing, plain.pre_emphasis)
    filters = np.insert(plain.filters, 1, bands, axis=0)
    return replace(plain, filters=filters, on_power=plain.on_power + BANDS)


def find_speech(
    analysis: np.ndarray,
    recordings: Ragged,
    framing: Framing,
    detector: str,
    range_db: float,
    classify: bool = False,
) -> tuple[Sound, np.ndarray, list[Refusal | None]]:
    """The sound, which frames the detector keeps, and why each recording is refused, if it is.

    To `classify` changes only the refusals, and needs an analyser `with_bands`.
    """
    heard, sound = _sounds(analysis, recordings, framing)
    spoken, has_speech = DETECTORS[detector](sound, range_db), None
    if classify:
        # The detector keeps all that is loud, so the more there is, the surer it must be speech.
        loud = recordings.only(sound.within(LOUD_DB)).lengths
        has_speech = _classify(heard).has_speech(loud * framing.hop / framing.rate)
    return sound, spoken, _refusals(heard, sound, spoken, has_speech)


def find_stretches(
    analysis: np.ndarray, recordings: Ragged, framing: Framing
) -> tuple[np.ndarray, list[Refusal | None]]:
    """Which frames the classifier takes for speech, and why each recording is refused, if it is.

    It needs an analyser `with_bands`.
    """
    heard, sound = _sounds(analysis, recordings, framing)
    odds = _classify(heard)
    steps = (recordings.places / frames_a_step(framing)).astype(int)
    spoken = odds.spoken_steps()[steps + recordings.spread(odds.steps.starts)] & heard.usable
    return spoken, _refusals(heard, sound, spoken, odds.has_speech())


def _sounds(analysis: np.ndarray, recordings: Ragged, framing: Framing) -> tuple[Sound, Sound]:
    """The sound without its digital silence, and without its clicks as well."""
    overlap = ceil(framing.size / framing.hop)
    # A constant keeps only float32's rounding of its DC.
    silent = analysis[ENERGY] <= 1e-11 * analysis[OFFSET] ** 2
    heard = Sound(analysis, ~recordings.widen(silent, overlap), recordings, framing)
    return heard, replace(heard, usable=heard.usable & ~_clicks(heard, overlap + 1))


def _classify(sound: Sound) -> SpeechOdds:
    return speech_odds(sound.analysis[SUMMARIES:AFTER_BANDS], sound.recordings, sound.framing)


def _refusals(
    heard: Sound, sound: Sound, spoken: np.ndarray, has_speech: np.ndarray | None
) -> list[Refusal | None]:
    """Why each recording is refused, if it is. `has_speech` is the classifier's word, if any."""
    recordings, framing = sound.recordings, sound.framing
    least, kept = framing.frames_in(MIN_SPEECH_MS), recordings.only(spoken).lengths
    overflows = recordings.sums(~np.isfinite(sound.analysis.sum(0)))
    brief = heard.kept.lengths < framing.frames_in(WORD_MS)
    # A buzz is a train of clicks, and dropping some of them would make it look unsteady.
    steady = (_is_steady(sound) | _is_steady(heard)) & (sound.kept.lengths >= least)
    if has_speech is None:
        short, other_sound = kept < least, np.zeros(len(kept), bool)
    else:
        # A trimmed word can be as steady as a hum, and loses much of itself as clicks.
        short, steady = heard.kept.lengths < least, steady & ~brief
        other_sound = ~has_speech | (kept < least // 3)

    def refusal(index: int) -> Refusal | None:
        if overflows[index]:
            return UnreadableError("its samples are too large to analyse")
        if steady[index]:
            doubt = ", or one sound too short to judge" if brief[index] else ""
            return NoSpeechError(f"only steady noise or hum{doubt}")
        if short[index]:
            return NoSpeechError(f"silent, or too short to judge: under {MIN_SPEECH_MS} ms")
        if other_sound[index]:
            return NoSpeechError("only music, noise or other sounds")
        return None

    return [refusal(index) for index in range(len(kept))]


def level_rank(recordings: Ragged, framing: Framing) -> np.ndarray:
    """The level is the peak energy without the top 0.1%, or as many as a click touches if more."""
    touched = framing.frames_in(CLICK_MS + 1000 * framing.size / framing.rate)
    return recordings.lengths - np.maximum(touched, recordings.lengths // 1000)


def ratio(decibels: float) -> float:
    return 10 ** (decibels / 10)


def _clicks(sound: Sound, reach: int) -> np.ndarray:
    """Frames far above the level, and loud ones far sharper than those `reach` away."""
    sharpness, recordings = sound.analysis[DIFFERENCE] * sound.usable, sound.recordings
    frames, around = np.arange(len(sharpness)), np.float32(0)
    for offset in (-reach, reach):
        others = recordings.near(offset)
        around = np.maximum(around, sharpness[others] * (others == frames + offset))
    isolated = sharpness > around * ratio(CLICK_DB)
    return sound.within(-CLICK_DB) | (isolated & sound.within(0, DIFFERENCE))


def _is_steady(sound: Sound) -> np.ndarray:
    # A hum beats with the frames: smooth that, and cover its leakage into the voice band.
    voice = (sound.analysis[VOICE] + ratio(-25) * sound.analysis[ENERGY])[sound.usable]
    reach = sound.framing.frames_in(60) - 1
    whole = sound.kept.near(reach) == np.arange(len(voice)) + reach
    ahead = np.convolve(np.append(voice, 0), np.ones(reach + 1))[reach:-1].astype(np.float32)
    windows = sound.kept.only(whole)
    ranks = np.array([level_rank(windows, sound.framing), windows.lengths // 10])
    loud, quiet = windows.ranked(ahead[whole], ranks)
    return loud < quiet * ratio(STEADY_DB)
