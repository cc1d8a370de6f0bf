"""Mel-frequency cepstral coefficients, with the filter bank of HTK and Kaldi."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from spkframe import require

from .bandwidth import Band
from .cepstral import Cepstral
from .framing import Framing
from .speech import ratio

FLOOR_DB = -70
"""The least output of a filter, relative to the speech level."""
PASSBAND_HZ = (2000, 4500)
"""A stretch that no wide-band codec cuts."""
LIVE_DB, EMPTY_DB = 15, 25
"""How far below that stretch a filter is still live, and how far it is empty."""
EXPONENTS = {"power": 1.0, "magnitude": 0.5}
SCALES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mel": lambda hz: np.log1p(hz / 700),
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
            self._bank.any(0).all(),
            f"frontend.filters={self.filters} leaves a filter with no frequency in it; "
            "use fewer, or a longer frontend.window_ms",
        )

    def _summarise(self, spectra: np.ndarray) -> np.ndarray:
        if self.spectrum == "magnitude":
            np.sqrt(spectra, out=spectra)
        return spectra @ self._bank

    def _cepstra(self, summaries: np.ndarray, level: float) -> np.ndarray:
        exponent = EXPONENTS[self.spectrum]
        summaries /= level**exponent
        if self.soft_floor_db is not None:
            widths = self._bank.sum(0)
            loud = np.sort(summaries @ (1 / widths))[len(summaries) * 19 // 20] / self.filters
            summaries += loud * ratio(-self.soft_floor_db) ** exponent * widths
        np.maximum(summaries, ratio(FLOOR_DB) ** exponent, out=summaries)
        logs = np.log(summaries, out=summaries)
        self._fill_stopband(logs, decibel=exponent * np.log(ratio(1)))
        return logs @ _dct(self.filters, self.cepstra)

    def _fill_stopband(self, logs: np.ndarray, decibel: float) -> None:
        """Carry the last live filter's output over those that a codec's low-pass has emptied.

        Left empty, they would shift every cepstrum by more than speakers differ.
        """
        low, high = np.searchsorted(self._framing.frequencies[self._bank.argmax(0)], PASSBAND_HZ)
        if low < high < self.filters:
            means = logs.mean(0) / decibel
            means -= np.sort(means[low:high])[(high - low) // 2]
            if means[-1] < -EMPTY_DB:
                last_live = max(high - 1, np.flatnonzero(means > -LIVE_DB)[-1])
                logs[:, last_live:] = np.maximum.accumulate(logs[:, last_live:], axis=1)

    @property
    def _bank(self) -> np.ndarray:
        return _filter_bank(self._framing, self._band, self.filters, self.spacing)


@cache
def _filter_bank(framing: Framing, band: Band, filters: int, spacing: str) -> np.ndarray:
    """Bins × filters: triangles of height 1, evenly spaced on the scale."""
    scale = SCALES[spacing]
    low, high = scale(np.array(band))
    positions = (scale(framing.frequencies) - low) / (high - low) * (filters + 1)
    distances = abs(positions[:, None] - np.arange(1, filters + 1))
    return np.maximum(1 - distances, 0).astype(np.float32)


@cache
def _dct(filters: int, cepstra: int) -> np.ndarray:
    """Filters × (1 + cepstra): the orthonormal DCT-II."""
    basis = np.cos(np.pi / filters * np.outer(np.arange(filters) + 0.5, np.arange(cepstra + 1)))
    return (basis / np.linalg.norm(basis, axis=0)).astype(np.float32)
