"""The forms in which Python callers give recordings and corpora."""

import os
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np

from spkframe.data.corpus import Utterance, find_recordings, read_corpus
from spkframe.data.recording import Recording
from spkframe.errors import SpkframeError, require

Audio = Any
"""A file, a folder, an array, a pair of samples and their rate, or a list of any of these."""


def recordings(audio: Audio, rate: int | None = None) -> list[Recording]:
    match audio:
        case Recording():
            return [audio]
        case str() | os.PathLike():
            return find_recordings([os.fsdecode(audio)])
        case np.ndarray():
            return [Recording(array=audio, rate=rate)]
        case (np.ndarray() as samples, int() | float() | np.integer() as own_rate):
            return [Recording(array=samples, rate=int(own_rate))]
        case _ if hasattr(audio, "__iter__") and not isinstance(audio, bytes):
            return [recording for each in audio for recording in recordings(each, rate)]
    raise SpkframeError(f"give paths or NumPy arrays as audio, not {type(audio).__name__}")


def corpus(data: Any, rate: int | None, pattern: str | None, features: bool) -> list[Utterance]:
    """From the path of a corpus, or from speakers mapped to their audio."""
    if not isinstance(data, Mapping):
        return read_corpus(data, pattern, features=features)
    found = {speaker_name(name): recordings(audio, rate) for name, audio in data.items()}
    require(found and all(found.values()), "every speaker needs at least one recording")
    require(len(found) == len(data), "two of the speakers have the same name")
    return [Utterance(recording, name) for name, own in found.items() for recording in own]


def speaker_name(name: object) -> str:
    text = unicodedata.normalize("NFC", str(name)).strip()
    require(text, "a speaker's name cannot be empty")
    return text
