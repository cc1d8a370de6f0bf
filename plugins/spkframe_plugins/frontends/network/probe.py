"""A network is known by its embedding of a fixed signal, as its exports differ in their bytes."""

import base64

import numpy as np

from spkframe_plugins.frontends.network.filter_banks import FRAMING

FRAMES = 261
"""CAM++ pools 200 frames at a time, so a wrong pooling of the short rest shows."""
LEAST_COSINE = 0.99
PROBE_PATTERN = r"(?a)([\w-]{4})*([\w-]{2}[\w=-]=)?"
"""What `as_text` can give."""


def signal() -> np.ndarray:
    """Something like speech: syllables of gliding pitch and formants, over a faint hiss."""
    index = np.arange(FRAMING.size + (FRAMES - 1) * FRAMING.hop)
    time = index / FRAMING.rate

    def swing(low: float, high: float, hz: float) -> np.ndarray:
        return low + (high - low) * np.sin(np.pi * hz * time) ** 2

    pitch = swing(110, 170, 0.9)
    harmonics = np.arange(1, 46)[:, None]
    formants = swing(300, 800, 2.3), swing(900, 2200, 1.7), swing(2400, 3000, 1.1), 3800
    gains = sum(1 / (1 + ((harmonics * pitch - formant) / 90) ** 2) for formant in formants)
    phase = 2 * np.pi * pitch.cumsum() / FRAMING.rate
    voice = (gains / harmonics * np.sin(harmonics * phase)).sum(0)
    hiss = index**3 % 65_521 / 65_521 - 0.5  # NumPy may change its generators' streams
    return (0.1 * swing(0.02, 1, 3.3) * voice + 0.001 * hiss).astype(np.float32)


def as_text(embedding: np.ndarray) -> str:
    """The embedding's direction in a byte for each dimension, to keep among the settings."""
    levels = np.rint(127 * embedding / abs(embedding).max()).astype(np.int8)
    return base64.urlsafe_b64encode(levels.tobytes()).decode()


def agree(first: str, second: str) -> bool:
    """Whether two results of `as_text` are of the same network."""
    one, other = (
        np.frombuffer(base64.urlsafe_b64decode(text), np.int8).astype(float)
        for text in (first, second)
    )
    return len(one) == len(other) and cosine(one, other) >= LEAST_COSINE


def cosine(one: np.ndarray, other: np.ndarray) -> float:
    return float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other)))
