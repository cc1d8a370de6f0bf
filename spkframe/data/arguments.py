"""The forms in which Python callers give recordings and corpora."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from spkframe.base.errors import SpkframeError, require
from spkframe.data.corpus import Utterance, find_utterances, read_corpus
from spkframe.data.names import refuse_twins, speaker_name
from spkframe.data.recording import Recording

Audio = Any
"""A file, a folder, a table, an array, (samples, rate), or a list of any of these."""


def utterances(audio: Audio, rate: int | None = None, features: bool = False) -> list[Utterance]:
    """Their speakers are blank, unless a table gives them."""
    require(rate is None or isinstance(rate, Real), "rate must be a number of samples a second")
    match audio:
        case Recording():
            return [Utterance(audio, "")]
        case str() | os.PathLike():
            return find_utterances(os.fsdecode(audio), features=features)
        case (samples, Real() as own_rate) if _is_array(samples):
            return utterances(samples, int(float(own_rate)))
        case _ if _is_array(audio):
            return utterances(Recording(array=np.asarray(audio), rate=rate))
        case Iterable() if not isinstance(audio, bytes) and not hasattr(audio, "toarray"):
            return [found for each in audio for found in utterances(each, rate, features)]
    raise SpkframeError(f"give paths or dense arrays as audio, not {type(audio).__name__}")


def _is_array(value: object) -> bool:
    return hasattr(value, "__array__") and np.asarray(value).dtype.kind not in "OUS"


def corpus(data: Any, rate: int | None, pattern: str | None, features: bool) -> list[Utterance]:
    """From the path of a corpus, or from speakers mapped to their audio."""
    if isinstance(data, str | os.PathLike):
        return read_corpus(os.fsdecode(data), pattern, features=features)
    require(
        isinstance(data, Mapping), "give a corpus as a path, or as a dict of each speaker's audio"
    )
    found = {speaker_name(name): utterances(audio, rate, features) for name, audio in data.items()}
    require(found and all(found.values()), "every speaker needs at least one recording")
    require(len(found) == len(data), "two of the speakers have the same name")
    refuse_twins(found)
    return [replace(each, speaker=name) for name, own in found.items() for each in own]
