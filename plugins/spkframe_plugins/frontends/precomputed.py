"""Frames that were computed elsewhere."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from spkframe import Frontend, Recording, UnreadableError


@dataclass
class Precomputed(Frontend):
    """The vectors of a NumPy, HTK or Kaldi file, or of an array, with their values unchanged."""

    reads_audio: ClassVar[bool] = False

    def frames(self, recording: Recording) -> np.ndarray:
        try:
            return np.ascontiguousarray(recording.vectors())
        except UnreadableError:
            if _holds_audio(recording):
                raise UnreadableError("audio, not features; use frontend=mfcc") from None
            raise


def _holds_audio(recording: Recording) -> bool:
    try:
        recording.sample_rate()
    except UnreadableError:
        return False
    return True
