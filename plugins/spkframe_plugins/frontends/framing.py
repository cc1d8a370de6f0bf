"""Samples to overlapping frames, and frames to power spectra."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

RUN_FRAMES = 384
"""Frames analysed in one go: threads queue between NumPy calls, so those are few and large."""


@dataclass(frozen=True)
class Framing:
    """Frames of `size` samples every `hop`, pre-emphasised and Hamming-windowed as in HTK."""

    rate: int
    size: int
    hop: int
    pre_emphasis: float = 0.0

    @property
    def fft_size(self) -> int:
        return 1 << (self.size - 1).bit_length()

    @property
    def frequencies(self) -> np.ndarray:
        """Of each bin of a spectrum, in Hz."""
        return np.fft.rfftfreq(self.fft_size, 1 / self.rate)

    def count(self, milliseconds: float) -> int:
        """How many frames start in this time; at least one."""
        return max(1, round(milliseconds / 1000 * self.rate / self.hop))

    def runs(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Stretches of samples that hold each whole frame once, wherever the blocks are cut."""
        rest = np.empty(0, np.float32)
        for block in blocks:
            samples = np.concatenate([rest, block]) if len(rest) else block
            frames = max(0, (len(samples) - self.size) // self.hop + 1)
            for first in range(0, frames, RUN_FRAMES):
                last = min(first + RUN_FRAMES, frames) - 1
                yield samples[first * self.hop : last * self.hop + self.size]
            rest = samples[frames * self.hop :]

    def split(self, run: np.ndarray) -> np.ndarray:
        """A view of a run as frames × samples."""
        shape = ((len(run) - self.size) // self.hop + 1, self.size)
        strides = (self.hop * run.itemsize, run.itemsize)
        return np.ndarray(shape, run.dtype, np.ascontiguousarray(run), strides=strides)

    def tails(self, steps: np.ndarray) -> np.ndarray:
        """`split` for what is computed between neighbouring samples, which is one shorter."""
        return Framing(self.rate, self.size - 1, self.hop).split(steps)

    def spectra(self, run: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Power, frames × bins, of a run's frames less their DC `offsets`.

        Before pre-emphasis, white noise has its own variance in every bin.
        """
        kept = 1 - self.pre_emphasis
        emphasised = run[1:] - self.pre_emphasis * run[:-1]
        padded = np.zeros((len(offsets), self.fft_size), np.float32)
        np.subtract(self.tails(emphasised), kept * offsets[:, None], out=padded[:, 1 : self.size])
        padded[:, 0] = kept * (self.split(run)[:, 0] - offsets)  # no sample comes before it
        padded *= _window(self.size, self.fft_size)
        return power_spectra(padded)


def power_spectra(frames: np.ndarray) -> np.ndarray:
    """|FFT / length|² of each float32 row."""
    # With the default norm NumPy converts to float64 and back.
    parts = np.fft.rfft(frames, norm="forward").view(np.float32)
    np.square(parts, out=parts)
    return parts[:, ::2] + parts[:, 1::2]


@cache
def _window(size: int, fft_size: int) -> np.ndarray:
    hamming = np.hamming(size)
    scaled = hamming * fft_size / np.linalg.norm(hamming)
    return np.pad(scaled, (0, fft_size - size)).astype(np.float32)
