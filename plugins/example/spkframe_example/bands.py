from dataclasses import dataclass

import numpy as np

from spkframe import Frontend, NoSpeechError, Recording

RATE, SIZE = 8000, 256


@dataclass
class Bands(Frontend):
    """The share of each loud frame's energy in some equal bands, in logarithms."""

    bands: int = 16

    def frames(self, recording: Recording) -> np.ndarray:
        samples = np.concatenate(list(recording.blocks(RATE)))
        if len(samples) < 10 * SIZE or not samples.std():
            raise NoSpeechError("it is silent or too short")
        windows = samples[: len(samples) // SIZE * SIZE].reshape(-1, SIZE) * np.hanning(SIZE)
        power = np.abs(np.fft.rfft(windows)) ** 2
        energies = np.add.reduceat(power, np.arange(self.bands) * SIZE // 2 // self.bands, axis=1)
        loud = energies[energies.sum(1) > 0.01 * energies.sum(1).mean()]
        return np.log(loud / loud.sum(1, keepdims=True) + 1e-8).astype(np.float32)
