"""What is done to frames × dimensions along time: deltas and normalisation."""

from collections.abc import Callable

import numpy as np

from spkframe_plugins.frontends.ragged import Ragged


def deltas(cepstra: np.ndarray, stretches: Ragged) -> np.ndarray:
    """The slope over five frames, as in HTK. Each stretch repeats its end frames."""

    def rise(reach: int) -> np.ndarray:
        return cepstra.take(stretches.near(reach), 0) - cepstra.take(stretches.near(-reach), 0)

    return (rise(1) + 2 * rise(2)) / 10


def means(frames: np.ndarray, recordings: Ragged) -> np.ndarray:
    """For each frame, the mean of its recording."""
    return recordings.means(frames.T).T.take(recordings.owners, 0)


def _centre(frames: np.ndarray, recordings: Ragged) -> np.ndarray:
    return frames - means(frames, recordings)


def _standardise(frames: np.ndarray, recordings: Ragged) -> np.ndarray:
    centred = _centre(frames, recordings)
    return centred / np.maximum(np.sqrt(means(centred**2, recordings)), 1e-6)


NORMALISERS: dict[str, Callable[[np.ndarray, Ragged], np.ndarray]] = {
    "none": lambda frames, recordings: frames,
    "mean": _centre,
    "mean_variance": _standardise,
}
