"""The user's own noises and impulse responses."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from spkframe import Recording, SpkframeError, Transform, require
from spkframe.data.folders import walk
from spkframe_plugins.augmenters.filters import Filter

NOISE_SECONDS, RESPONSE_SECONDS = 30, 2
"""How much of a file is used."""


def sounds_in(folder: str | None) -> list[Path]:
    """The audio files in a folder and below it; none if there is no such folder."""
    return list(walk(Path(folder))) if folder and Path(folder).is_dir() else []


def checked(key: str, folder: str | None) -> str | None:
    """The folder's absolute path, if it holds sounds. `key` is the setting that named it."""
    if folder is None:
        return None
    found = Path(folder).expanduser().absolute()
    require(
        folder and sounds_in(str(found)),
        f"augment.{key}={folder} is not a folder of audio; give one, or null for synthetic sounds",
    )
    return str(found)


def noise(path: Path) -> np.ndarray:
    return _opening(path, NOISE_SECONDS, path.stat().st_mtime_ns)


def room(path: Path) -> Filter:
    """The response, with its strongest tap taken as the direct sound."""
    response = _opening(path, RESPONSE_SECONDS, path.stat().st_mtime_ns)
    return Filter(response / np.linalg.norm(response), int(abs(response).argmax()))


@lru_cache(64)
def _opening(path: Path, seconds: float, version: int) -> np.ndarray:
    """The first samples of a file. `version` tells a changed file from the one remembered."""
    try:
        samples = np.concatenate(list(Recording(path, end=seconds).blocks(Transform.rate)))
        require(samples.any(), "it is silent")
    except SpkframeError as error:
        # As an UnreadableError it would be laid to the speech that was being degraded.
        raise SpkframeError(f"cannot augment with {path}: {error}; remove it") from None
    return samples
