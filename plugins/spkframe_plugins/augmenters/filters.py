"""Convolution with an impulse response, in NumPy and float32."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Filter:
    """An impulse response, which keeps its spectrum between uses."""

    response: np.ndarray
    delay: int = 0
    """Samples by which the output is moved earlier, so that speech stays where it was."""

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """As many samples as were given. Overlap-save, as NumPy vectorises FFTs across rows."""
        size, overlap = self._size, len(self.response) - 1
        step, wanted = size - overlap, len(samples) + self.delay
        padded = np.zeros(overlap + step * -(-wanted // step), np.float32)
        padded[overlap : overlap + len(samples)] = samples
        blocks = np.lib.stride_tricks.sliding_window_view(padded, size)[::step]
        # With the default norm NumPy converts to float64 and back.
        spectra = np.fft.rfft(blocks, norm="ortho")
        spectra *= self._spectrum
        return np.fft.irfft(spectra, norm="ortho")[:, overlap:].ravel()[self.delay : wanted]

    @property
    def _size(self) -> int:
        return max(2048, 1 << (2 * len(self.response) - 1).bit_length())

    @cached_property
    def _spectrum(self) -> np.ndarray:
        return np.fft.rfft(self.response, self._size).astype(np.complex64)


def shaped(samples: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """The samples, taken as one period, with each bin of their spectrum multiplied by its gain."""
    spectrum = np.fft.rfft(samples.astype(np.float32), norm="ortho")
    return np.fft.irfft(spectrum * gains.astype(np.float32), len(samples), norm="ortho")
