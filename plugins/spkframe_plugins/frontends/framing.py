"""How samples are cut into overlapping frames."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np


class Framing(NamedTuple):
    """Frames of `size` samples every `hop`."""

    rate: int
    size: int
    hop: int

    @property
    def fft_size(self) -> int:
        return 1 << (self.size - 1).bit_length()

    @property
    def frequencies(self) -> np.ndarray:
        """Of each bin of a spectrum, in Hz."""
        return np.fft.rfftfreq(self.fft_size, 1 / self.rate)

    def frames_in(self, milliseconds: float) -> int:
        """How many frames start in this time; at least one."""
        return max(1, round(milliseconds / 1000 * self.rate / self.hop))

    def runs(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Stretches of samples that hold each whole frame once, wherever the blocks are cut."""
        rest = np.empty(0, np.float32)
        for block in blocks:
            samples = np.concatenate([rest, block]) if len(rest) else block
            frames = max(0, (len(samples) - self.size) // self.hop + 1)
            if frames:
                yield samples
            rest = samples[frames * self.hop :]
