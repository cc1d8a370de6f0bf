"""Linear-prediction cepstral coefficients."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from spkframe_plugins.frontends import speech
from spkframe_plugins.frontends.cepstral.bandwidth import Band
from spkframe_plugins.frontends.cepstral.base import Cepstral
from spkframe_plugins.frontends.framing import Framing
from spkframe_plugins.frontends.spectra import Analyser
from spkframe_plugins.frontends.speech import Sound, ratio

WHITE_NOISE_DB = -50
"""Added to each frame, relative to its energy, so that float32 cannot make a filter unstable."""


@dataclass
class Lpcc(Cepstral):
    """The cepstrum of an all-pole model of the band, with `order` poles."""

    order: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_range("order", 1, min(64, self._framing.size // 2))

    @property
    def _analyser(self) -> Analyser:
        return _autocorrelator(self._framing, self.pre_emphasis, self._band, self.order)

    @property
    def _axis_hz(self) -> np.ndarray:
        return np.linspace(*self._band, 256)

    def _cepstra(self, summaries: np.ndarray, sound: Sound) -> np.ndarray:
        lags = summaries.astype(np.float64) / sound.level
        lags[0] += ratio(WHITE_NOISE_DB) * lags[0] + np.finfo(np.float32).tiny
        return _all_pole_cepstra(*_levinson(lags), self.cepstra).T.astype(np.float32, order="C")


@cache
def _autocorrelator(framing: Framing, pre_emphasis: float, band: Band, order: int) -> Analyser:
    """Its filters give the lags: the inverse transform of the band, stretched to fill 0 to π."""
    hz = framing.frequencies
    inside = np.flatnonzero((band.low_hz <= hz) & (hz <= band.high_hz))
    cosines = np.zeros((len(hz), order + 1), np.float32)
    cosines[inside] = np.cos(np.outer(np.linspace(0, np.pi, len(inside)), np.arange(order + 1)))
    cosines[inside[[0, -1]]] /= 2  # the only bins without a mirror image
    return speech.analyser(framing, pre_emphasis, cosines.T / (len(inside) - 1))


def _levinson(lags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Predictors (order × frames) and their errors, from autocorrelations (lags × frames)."""
    predictors = np.zeros_like(lags[1:])
    errors = lags[0].copy()
    for m in range(len(predictors)):
        reflection = (lags[m + 1] - np.einsum("kf,kf->f", predictors[:m], lags[m:0:-1])) / errors
        predictors[:m] -= reflection * predictors[:m][::-1]
        predictors[m] = reflection
        errors *= 1 - reflection**2
    return predictors, errors


def _all_pole_cepstra(predictors: np.ndarray, errors: np.ndarray, count: int) -> np.ndarray:
    """c0 to c`count` × frames, by c[n] = a[n] + Σ (k / n) c[k] a[n − k]."""
    a = np.pad(predictors, ((1, max(0, count - len(predictors))), (0, 0)))
    c = np.empty((count + 1, len(errors)))
    c[0] = np.log(errors) / 2
    for n in range(1, count + 1):
        c[n] = a[n] + np.arange(1, n) / n @ (c[1:n] * a[n - 1 : 0 : -1])
    return c
