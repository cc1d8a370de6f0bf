"""What is done to cepstra along time: deltas and normalisation."""

from collections.abc import Callable

import numpy as np


def deltas(cepstra: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """The slope over five frames, as in HTK, of each unbroken stretch on its own.

    `cepstra` holds only the frames that `usable` marks. A stretch repeats its end frames.
    """
    breaks = np.flatnonzero(np.diff(np.flatnonzero(usable)) > 1) + 1
    slopes = np.empty_like(cepstra)
    for start, end in zip([0, *breaks], [*breaks, len(cepstra)], strict=True):
        padded = cepstra[start:end].take(np.arange(-2, end - start + 2), axis=0, mode="clip")
        slopes[start:end] = (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10
    return slopes


def _centre(frames: np.ndarray) -> np.ndarray:
    return frames - frames.mean(0, dtype=np.float64).astype(np.float32)


def _standardise(frames: np.ndarray) -> np.ndarray:
    deviations = np.maximum(frames.std(0, dtype=np.float64), 1e-6)
    return _centre(frames) / deviations.astype(np.float32)


NORMALISERS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "none": lambda frames: frames,
    "mean": _centre,
    "mean_variance": _standardise,
}
