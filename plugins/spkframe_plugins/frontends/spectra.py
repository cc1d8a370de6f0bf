"""The one pass over the samples: each frame's measures, and weighted sums of its spectrum."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spkframe import worth_compiling
from spkframe_plugins.frontends.framing import Framing
from spkframe_plugins.frontends.measures import (
    CROSSINGS,
    DIFFERENCE,
    ENERGY,
    FILTERED,
    OFFSET,
    sample_terms,
)

__all__ = [
    "CROSSINGS",
    "DIFFERENCE",
    "ENERGY",
    "FILTERED",
    "OFFSET",
    "Analyser",
    "mel",
    "triangles",
]

NUMPY_SECONDS = 4e-9
"""The time that NumPy loses to the compiled code, for each point of each FFT."""
NUMPY_SAMPLES = 30_000
"""The samples that NumPy analyses in one go, so that its temporary arrays stay in cache."""


def mel(hz: np.ndarray) -> np.ndarray:
    """The mel scale, without its constant factor."""
    return np.log1p(hz / 700)


def triangles(
    framing: Framing,
    edges_hz: tuple[float, float],
    count: int,
    scale: Callable[[np.ndarray], np.ndarray] = mel,
) -> np.ndarray:
    """Filters × bins: triangles of height 1, evenly spaced on the scale, as in HTK and Kaldi."""
    low, high = scale(np.array(edges_hz))
    positions = (scale(framing.frequencies) - low) / (high - low) * (count + 1)
    distances = abs(positions - np.arange(1, count + 1)[:, None])
    return np.maximum(1 - distances, 0).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Analyser:
    """Frames lose their DC, and are pre-emphasised and windowed as in HTK."""

    framing: Framing
    window: np.ndarray
    pre_emphasis: float
    filters: np.ndarray
    """Filters × bins. Before pre-emphasis, white noise has its variance as power in every bin."""
    on_power: int
    """How many of the filters weigh the power. The rest weigh the magnitude."""

    @property
    def rows(self) -> int:
        return FILTERED + len(self.filters)

    def __call__(self, run: np.ndarray) -> np.ndarray:
        """Rows × frames, for the whole frames in a run of float32 samples."""
        size, hop = self.framing.size, self.framing.hop
        if not worth_compiling(NUMPY_SECONDS * len(run) / hop * self.framing.fft_size):
            frames = np.lib.stride_tricks.sliding_window_view(run, size)[::hop]
            pieces = np.array_split(frames, 1 + len(frames) * size // NUMPY_SAMPLES)
            return np.hstack([self._in_numpy(piece) for piece in pieces])
        from spkframe_plugins.frontends.fused_spectra import analyse

        run = np.ascontiguousarray(run).view()
        run.flags.writeable = False  # one compiled version then serves every array
        return analyse(run, hop, self.pre_emphasis, *self._packed, self.on_power)

    def _in_numpy(self, frames: np.ndarray) -> np.ndarray:
        points, (window, filters, _) = self.framing.fft_size, self._packed
        offsets = frames.mean(1)
        centred = frames - offsets[:, None]
        before = np.concatenate([centred[:, :1], centred[:, :-1]], axis=1)
        emphasised, *terms = sample_terms(centred, before, self.pre_emphasis)
        # With the default norm NumPy converts to float64 and back.
        spectra = np.fft.rfft(emphasised * (window * points), points, norm="forward")
        power = (spectra.real**2 + spectra.imag**2).T
        outputs = [filters[: self.on_power] @ power, filters[self.on_power :] @ np.sqrt(power)]
        return np.vstack([offsets, *(term.mean(1, np.float32) for term in terms), *outputs])

    @cached_property
    def _packed(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The window, the filters, and each filter's first bin and the bin after its last."""
        used = self.filters != 0
        spans = np.column_stack([used.argmax(1), used.shape[1] - used[:, ::-1].argmax(1)])
        window = self.window / np.linalg.norm(self.window)
        return window.astype(np.float32), self.filters.astype(np.float32, order="C"), spans
