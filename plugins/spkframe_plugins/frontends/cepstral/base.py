"""The path from audio to frames that every kind of cepstrum shares."""

import logging
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import tee
from typing import Self

import numpy as np

from spkframe import Frontend, Recording, Refusal, TimedFrames, require
from spkframe.features.frontend import FEATURE_HOP_SECONDS
from spkframe_plugins.frontends import speech as detection
from spkframe_plugins.frontends.cepstral import bandwidth, trajectories
from spkframe_plugins.frontends.cepstral.bandwidth import (
    NARROW,
    NARROW_RATE,
    SAFE,
    TELEPHONE,
    WIDE,
    WIDE_RATE,
    Band,
)
from spkframe_plugins.frontends.cepstral.hearing import Heard, heard_in_groups
from spkframe_plugins.frontends.framing import Framing
from spkframe_plugins.frontends.ragged import joined
from spkframe_plugins.frontends.spectra import Analyser

GROUP_FRAMES = 30_000
"""Recordings are worked on together until they have this many frames."""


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
    speech_classifier: bool = False
    """Whether to refuse recordings of music, noise and other sounds, and to take short words."""
    refuse_narrow: bool = False
    """Whether a wide band refuses narrow-band audio, as in models of format 1."""

    @property
    @abstractmethod
    def _analyser(self) -> Analyser:
        """From `speech.analyser`. Its filters give the summaries that `_cepstra` needs."""

    @abstractmethod
    def _cepstra(self, summaries: np.ndarray, sound: detection.Sound) -> np.ndarray:
        """Frames × (c0 to c`cepstra`), from summaries × frames, as if the sound's level were 1."""

    @property
    @abstractmethod
    def _axis_hz(self) -> np.ndarray:
        """The frequencies of the points of log spectrum whose cosine transform the cepstra are."""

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

    def narrow_view(self) -> np.ndarray | None:
        """From a frame to the cepstra, and their deltas, of the telephone band alone."""
        hz = self._axis_hz
        inside = (SAFE.low_hz <= hz) & (hz <= SAFE.high_hz)
        kept = round(self.cepstra * inside.mean())
        if kept < 1 or (not self._is_wide and self._band.low_hz >= TELEPHONE.low_hz):
            return None
        view = dct(len(hz), self.cepstra)[inside].T @ dct(int(inside.sum()), kept)[:, 1:]
        view = view[0 if self.c0 else 1 :] / self._lift(np.ones((1, self.cepstra + 1))).T
        if self.normalise == "mean_variance":  # it took out deviations, which fall about so
            view /= np.arange(1, len(view) + 1)[:, None] ** 0.7
        return np.kron(np.eye(1 + self.deltas), view)

    def frames(self, recording: Recording) -> np.ndarray:
        """The speech frames of a recording, frames × dimensions."""
        (found,) = self._in_groups([recording])
        if isinstance(found, Exception):
            raise found
        return found.values

    def frames_of_each(self, recordings: Iterable[Recording]) -> Iterator[np.ndarray | Refusal]:
        if type(self).frames is not Cepstral.frames:  # a subclass has more to do to each
            return super().frames_of_each(recordings)
        return (getattr(found, "values", found) for found in self._in_groups(recordings))

    def timed_frames(self, recordings: Iterable[Recording]) -> Iterator[TimedFrames | Refusal]:
        kind = type(self)
        if (kind.frames, kind.frames_of_each) == (Cepstral.frames, Cepstral.frames_of_each):
            return self._in_groups(recordings)
        ours, theirs = tee(recordings)
        return map(_with_values, self._in_groups(ours), self.frames_of_each(theirs))

    def _in_groups(self, recordings: Iterable[Recording]) -> Iterator[TimedFrames | Refusal]:
        may_be_narrow = self._is_wide or self._band.low_hz < TELEPHONE.low_hz
        for group in heard_in_groups(recordings, self._whole_analyser, GROUP_FRAMES, may_be_narrow):
            yield from self._frames_of(group)

    @np.errstate(all="ignore")  # recordings that will be refused are worked on with the rest
    def _frames_of(self, group: list[Heard]) -> list[TimedFrames | Refusal]:
        analyser = self._whole_analyser
        framing, classify = analyser.framing, self.speech_classifier
        bands = bandwidth.bands_of([heard.coarse_spectra for heard in group], framing.rate)
        analysis, recordings = joined([heard.analyses for heard in group], analyser.rows)
        sound, spoken, refusals = detection.find_speech(
            analysis, recordings, framing, self.speech, self.speech_range_db, classify
        )
        summaries = analysis[detection.AFTER_BANDS if classify else detection.SUMMARIES :]
        frames = self._lift(self._cepstra(summaries, sound))
        stretches = recordings.cut(sound.usable)
        del analysis, summaries, sound  # hours of audio are large
        if self.deltas:
            frames = np.hstack([frames, trajectories.deltas(frames, stretches)])
        times = _times(
            np.flatnonzero(spoken) - recordings.spread(recordings.starts)[spoken], framing
        )
        frames, recordings = frames.compress(spoken, axis=0), recordings.only(spoken)
        if self.mean_share:
            frames -= self.mean_share * trajectories.means(frames, recordings)
        frames = trajectories.NORMALISERS[self.normalise](frames, recordings)
        parts = (np.split(whole, recordings.starts[1:]) for whole in (frames, times))
        return [
            heard.refusal or refusal or self._timed(values, own_times, band)
            for heard, refusal, band, values, own_times in zip(
                group, refusals, bands, *parts, strict=True
            )
        ]

    def _timed(
        self, values: np.ndarray, times: np.ndarray, band: Band | None
    ) -> TimedFrames | Refusal:
        if self.refuse_narrow and self._is_wide and band in (NARROW, TELEPHONE):
            return bandwidth.too_narrow()
        narrow = band is not None and bandwidth.falls_short(band, self._band)
        framing = self._framing
        seconds = len(values) * framing.hop / framing.rate
        return TimedFrames(self._finished(values, narrow), times, seconds, narrow)

    def _finished(self, frames: np.ndarray, narrow: bool) -> np.ndarray:
        """One recording's frames, after whatever a kind of cepstrum has left to do."""
        return frames

    def _lift(self, cepstra: np.ndarray) -> np.ndarray:
        if self.lifter:
            angles = np.pi * np.arange(self.cepstra + 1) / self.lifter
            cepstra *= 1 + self.lifter / 2 * np.sin(angles)
        return cepstra if self.c0 else cepstra[:, 1:].copy()

    @property
    def _whole_analyser(self) -> Analyser:
        return detection.with_bands(self._analyser) if self.speech_classifier else self._analyser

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
        return Framing(rate, round(rate * self.window_ms / 1000), round(rate * self.hop_ms / 1000))

    def _require_range(self, key: str, least: float, most: float, also: str = "") -> None:
        value, allowed = getattr(self, key), f"{also}{least:g} to {most:g}"
        require(least <= value <= most, f"frontend.{key}={value} is out of range; use {allowed}")

    def _require_choice(self, key: str, choices: Collection[str]) -> None:
        value = getattr(self, key)
        require(value in choices, f"frontend.{key}={value} is unknown; use {', '.join(choices)}")


@cache
def dct(points: int, cepstra: int) -> np.ndarray:
    """Points × (1 + cepstra): the orthonormal DCT-II."""
    basis = np.cos(np.pi / points * np.outer(np.arange(points) + 0.5, np.arange(cepstra + 1)))
    return (basis / np.linalg.norm(basis, axis=0)).astype(np.float32)


def _times(indices: np.ndarray, framing: Framing) -> np.ndarray:
    """Frames × (start, end) in seconds: one hop, about the middle of each window."""
    starts = indices * framing.hop + (framing.size - framing.hop) / 2
    return np.column_stack([starts, starts + framing.hop]) / framing.rate


def _with_values(
    timed: TimedFrames | Refusal, values: np.ndarray | Refusal
) -> TimedFrames | Refusal:
    """A subclass's frames, at the times of the cepstra. If fewer or more, they share those."""
    if isinstance(values, Exception):
        return values
    if isinstance(timed, Exception):
        return TimedFrames.evenly(values, FEATURE_HOP_SECONDS * len(values))
    edges = np.arange(len(values) + 1) * len(timed.values) / max(len(values), 1)
    starts, ends = (
        timed.times[edges[:-1].astype(int), 0],
        timed.times[np.ceil(edges[1:]).astype(int) - 1, 1],
    )
    return timed._replace(values=values, times=np.column_stack([starts, ends]))
