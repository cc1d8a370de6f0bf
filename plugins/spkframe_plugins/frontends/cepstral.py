"""The path from audio to frames that every kind of cepstrum shares."""

import logging
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spkframe import Frontend, Recording, require

from . import bandwidth, trajectories
from . import speech as detection
from .bandwidth import NARROW, NARROW_RATE, WIDE, WIDE_RATE, Band
from .framing import Framing


@dataclass
class Cepstral(Frontend):
    """Cepstra of the speech in a recording. `fit` settles the fields that are left None."""

    rate: int | None = None
    low_hz: float | None = None
    high_hz: float | None = None
    window_ms: float = 25.0
    hop_ms: float = 10.0
    pre_emphasis: float = 0.97
    cepstra: int = 20
    c0: bool = False
    lifter: int = 0
    deltas: bool = True
    speech: str = "energy"
    speech_range_db: float = 40.0
    normalise: str = "none"
    mean_share: float = 0.0
    """Of each utterance's mean to remove. The mean is partly the channel, and partly the voice."""

    @abstractmethod
    def _summarise(self, spectra: np.ndarray) -> np.ndarray:
        """Reduce power spectra to the few numbers a frame that `_cepstra` needs."""

    @abstractmethod
    def _cepstra(self, summaries: np.ndarray, level: float) -> np.ndarray:
        """c0 to c`cepstra` of each frame, as if the speech's energy `level` were 1."""

    def __post_init__(self) -> None:
        if self.rate not in (None, NARROW_RATE):
            self._require_range("rate", WIDE_RATE, 96_000, f"{NARROW_RATE}, or ")
        if self.high_hz is not None:
            self._require_range("high_hz", 1000, (self.rate or WIDE_RATE) // 2)
        if self.low_hz is not None:
            self._require_range("low_hz", 0, self._band.high_hz - 500)
        self._require_range("window_ms", 5, 200)
        self._require_range("hop_ms", 1, self.window_ms)
        self._require_range("pre_emphasis", 0, 1)
        self._require_range("cepstra", 1, 128)
        self._require_range("mean_share", 0, 1)
        self._require_range("lifter", 0, 1000)
        self._require_range("speech_range_db", 1, 200)
        self._require_choice("speech", detection.DETECTORS)
        self._require_choice("normalise", trajectories.NORMALISERS)

    def fit(self, recordings: Sequence[Recording]) -> Self:
        """Settle the band and the rate from the bandwidth of the corpus."""
        if self.high_hz is not None or self.rate == NARROW_RATE:
            return replace(self, rate=self._framing.rate, **self._band._asdict())
        band = bandwidth.corpus_band(recordings)
        low_hz = band.low_hz if self.low_hz is None else self.low_hz
        if band != WIDE:
            logging.getLogger("spkframe").warning(
                "The corpus is narrow-band: analysing %g to %g Hz.", low_hz, band.high_hz
            )
        return replace(self, low_hz=low_hz, high_hz=band.high_hz).fit(recordings)

    def frames(self, recording: Recording) -> np.ndarray:
        """The speech frames of a recording, frames × dimensions."""
        sound, spoken, frames = self._listen(recording)
        frames = self._lift(self._cepstra(frames, sound.level()))
        if self.deltas:
            frames = np.concatenate([frames, trajectories.deltas(frames, sound.usable)], axis=1)
        frames = frames[spoken[sound.usable]]
        if self.mean_share:
            frames -= self.mean_share * frames.mean(0)
        return trajectories.NORMALISERS[self.normalise](frames)

    @np.errstate(over="ignore", invalid="ignore")  # `find_sound` refuses what overflows
    def _listen(self, recording: Recording) -> tuple[detection.Sound, np.ndarray, np.ndarray]:
        """In one pass: the sound, which frames are speech, and the usable frames' summaries."""
        framing, detector = self._framing, detection.DETECTORS[self.speech]
        coarse: list[np.ndarray] = []
        measures, summaries = [], []
        for run in framing.runs(self._blocks(recording, coarse)):
            measured, spectra = detection.measure(run, framing, detector)
            measures.append(measured)
            summaries.append(self._summarise(spectra))
        detection.require_enough(sum(map(len, summaries)), framing)
        sound = detection.find_sound(_drain(measures, axis=1), framing)
        spoken = detector(sound, self.speech_range_db)
        detection.require_enough(spoken.sum(), framing)
        if coarse and self._is_wide:
            bandwidth.require_wide(_drain(coarse), framing.rate)
        elif coarse and bandwidth.band_of(_drain(coarse), framing.rate) == bandwidth.TELEPHONE:
            bandwidth.warn_of_telephone()
        return sound, spoken, _drain(summaries)[sound.usable]

    def _blocks(self, recording: Recording, coarse: list[np.ndarray]) -> Iterator[np.ndarray]:
        """The samples; if their bandwidth matters, their spectra are added to `coarse`."""
        rate = self._framing.rate
        for block in recording.blocks(rate):
            if self._is_wide or self._band.low_hz < bandwidth.TELEPHONE.low_hz:
                coarse += bandwidth.coarse_spectra([block], rate)
            yield block

    def _lift(self, cepstra: np.ndarray) -> np.ndarray:
        if self.lifter:
            angles = np.pi * np.arange(self.cepstra + 1) / self.lifter
            cepstra *= 1 + self.lifter / 2 * np.sin(angles)
        return cepstra if self.c0 else cepstra[:, 1:]

    @property
    def _band(self) -> Band:
        default = NARROW if self.rate == NARROW_RATE else WIDE
        low_hz = default.low_hz if self.low_hz is None else self.low_hz
        return Band(float(low_hz), float(self.high_hz or default.high_hz))

    @property
    def _is_wide(self) -> bool:
        return self._band.high_hz > NARROW_RATE / 2

    @property
    def _framing(self) -> Framing:
        rate = self.rate or (WIDE_RATE if self._is_wide else NARROW_RATE)
        size, hop = (round(rate * ms / 1000) for ms in (self.window_ms, self.hop_ms))
        return Framing(rate, size, hop, self.pre_emphasis)

    def _require_range(self, key: str, least: float, most: float, also: str = "") -> None:
        value, allowed = getattr(self, key), f"{also}{least:g} to {most:g}"
        require(least <= value <= most, f"frontend.{key}={value} is out of range; use {allowed}")

    def _require_choice(self, key: str, choices: Collection[str]) -> None:
        value = getattr(self, key)
        require(value in choices, f"frontend.{key}={value} is unknown; use {', '.join(choices)}")


def _drain(parts: list[np.ndarray], axis: int = 0) -> np.ndarray:
    """Join the parts and free them: hours of audio should not be held twice."""
    joined = np.concatenate(parts, axis)
    parts.clear()
    return joined
