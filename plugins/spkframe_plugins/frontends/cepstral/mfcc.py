"""Mel-frequency cepstral coefficients, with the filter bank of HTK and Kaldi."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from spkframe import require
from spkframe_plugins.frontends import speech
from spkframe_plugins.frontends.cepstral.bandwidth import Band
from spkframe_plugins.frontends.cepstral.base import Cepstral, dct
from spkframe_plugins.frontends.framing import Framing
from spkframe_plugins.frontends.spectra import Analyser, mel, triangles
from spkframe_plugins.frontends.speech import Sound, ratio

FLOOR_DB = -70
"""The least output of a filter, relative to the speech level."""
PASSBAND_HZ = (2000, 4500)
"""A stretch that no wide-band codec cuts."""
LIVE_DB, EMPTY_DB = 15, 25
"""How far below that stretch a filter is still live, and how far it is empty."""
EXPONENTS = {"power": 1.0, "magnitude": 0.5}
SCALES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mel": mel,
    "linear": lambda hz: hz,
}


@dataclass
class Mfcc(Cepstral):
    """The cosine transform of the log outputs of a bank of triangular filters."""

    filters: int = 40
    spacing: str = "mel"
    spectrum: str = "power"
    soft_floor_db: float | None = None
    """White noise this far below the speech is added, to drown what codecs and gain change."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_range("filters", 2, 256)
        self._require_range("cepstra", 1, self.filters - 1, "more frontend.filters, or ")
        if self.soft_floor_db is not None:
            self._require_range("soft_floor_db", 10, 200)
        self._require_choice("spacing", SCALES)
        self._require_choice("spectrum", EXPONENTS)
        require(
            self._bank.weights.any(1).all(),
            f"frontend.filters={self.filters} leaves a filter with no frequency in it; "
            "use fewer, or a longer frontend.window_ms",
        )

    @property
    def _analyser(self) -> Analyser:
        return _analyser(self._bank, self.pre_emphasis, self.spectrum)

    def _cepstra(self, summaries: np.ndarray, sound: Sound) -> np.ndarray:
        exponent, bank, kept = EXPONENTS[self.spectrum], self._bank, sound.kept
        summaries /= sound.level**exponent
        if self.soft_floor_db is not None:
            loudness = ((1 / bank.widths) @ summaries)[sound.usable]
            loud = kept.ranked(loudness, kept.lengths * 19 // 20) / self.filters
            noise = loud * ratio(-self.soft_floor_db) ** exponent
            summaries += sound.recordings.spread(noise * bank.widths[:, None])
        np.maximum(summaries, ratio(FLOOR_DB) ** exponent, out=summaries)
        logs = np.log(summaries, out=summaries)
        _fill_stopband(logs, sound, bank.passband, decibel=exponent * np.log(ratio(1)))
        return logs.T @ dct(self.filters, self.cepstra)

    @property
    def _axis_hz(self) -> np.ndarray:
        return self._bank.peaks_hz

    @property
    def _bank(self) -> "_FilterBank":
        return _filter_bank(self._framing, self._band, self.filters, self.spacing)


def _fill_stopband(logs: np.ndarray, sound: Sound, passband: list[int], decibel: float) -> None:
    """Carry the last live filter's output over those that a codec's low-pass has emptied.

    Left empty, they would shift every cepstrum by more than speakers differ.
    """
    low, high = passband
    if low < high < len(logs):
        recordings = sound.recordings
        logs[:, ~sound.usable] = 0
        means = recordings.sums(logs) / (sound.kept.lengths * decibel)
        means -= np.sort(means[low:high], axis=0)[(high - low) // 2]
        for index in np.flatnonzero(means[-1] < -EMPTY_DB):
            last_live = max(high - 1, np.flatnonzero(means[:, index] > -LIVE_DB)[-1])
            own = logs[last_live:, recordings.starts[index] :][:, : recordings.lengths[index]]
            np.maximum.accumulate(own, out=own)


@dataclass(frozen=True, eq=False)
class _FilterBank:
    framing: Framing
    weights: np.ndarray
    """Filters × bins."""

    @cached_property
    def widths(self) -> np.ndarray:
        return self.weights.sum(1)

    @cached_property
    def peaks_hz(self) -> np.ndarray:
        return self.framing.frequencies[self.weights.argmax(1)]

    @cached_property
    def passband(self) -> list[int]:
        """The first filter that peaks in it, and the one after the last."""
        return self.peaks_hz.searchsorted(PASSBAND_HZ).tolist()


@cache
def _filter_bank(framing: Framing, band: Band, filters: int, spacing: str) -> _FilterBank:
    return _FilterBank(framing, triangles(framing, band, filters, SCALES[spacing]))


@cache
def _analyser(bank: _FilterBank, pre_emphasis: float, spectrum: str) -> Analyser:
    return speech.analyser(bank.framing, pre_emphasis, bank.weights, spectrum == "magnitude")
