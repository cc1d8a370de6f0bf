"""Kaldi's log mel filter banks, which WeSpeaker's and 3D-Speaker's networks take."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from spkframe_plugins.frontends import speech
from spkframe_plugins.frontends.framing import Framing
from spkframe_plugins.frontends.measures import ENERGY
from spkframe_plugins.frontends.spectra import Analyser, triangles

FRAMING = Framing(rate=16_000, size=400, hop=160)
FILTERS = 80
LEVEL = 0.1
"""The RMS that speech is brought to, as a share of full scale. Kaldi's floor is absolute."""
FLOOR = np.finfo(np.float32).eps
WINDOWS = {"povey": lambda size: np.hanning(size) ** 0.85, "hamming": np.hamming}


@dataclass(frozen=True)
class FilterBanks:
    """The features that one network was trained on."""

    window: str
    full_scale: float
    """The largest sample: 1, or 32,768."""

    @property
    def analyser(self) -> Analyser:
        """Its last rows are the filters' powers. Those before serve speech detection."""
        return _analyser(self.window)

    def logs(self, analysis: np.ndarray) -> np.ndarray:
        """Frames × filters, from rows × frames, as if the samples had the RMS `LEVEL`."""
        gain = (LEVEL * self.full_scale) ** 2 / analysis[ENERGY].mean(dtype=float)
        return np.log(np.maximum(analysis[-FILTERS:].T * gain, FLOOR).astype(np.float32, order="C"))

    def features(self, analysis: np.ndarray, span: int | None = None) -> np.ndarray:
        """A network's input, frames × filters: `logs` less their mean.

        With a `span`, each frame loses the mean of that many frames around it.
        """
        logs = self.logs(analysis)
        if span is None or span == len(logs):
            return logs - logs.mean(0)
        sums = np.pad(logs.cumsum(0), [(1, 0), (0, 0)])
        firsts = (np.arange(len(logs)) - span // 2).clip(0, len(logs) - span)
        return logs - (sums[firsts + span] - sums[firsts]) / span


@cache
def _analyser(window: str) -> Analyser:
    # An analyser scales its window to unit energy, and Kaldi does not.
    energy = (WINDOWS[window](FRAMING.size) ** 2).sum()
    filters = energy * triangles(FRAMING, (20, FRAMING.rate / 2), FILTERS)
    return speech.with_bands(speech.analyser(FRAMING, 0.97, filters, window=WINDOWS[window]))
