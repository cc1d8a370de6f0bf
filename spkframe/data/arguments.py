"""The forms in which Python callers give recordings and corpora."""

import io
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from spkframe.base.errors import SpkframeError, require
from spkframe.data.corpus import Utterance, find_utterances, read_corpus
from spkframe.data.names import refuse_twins, speaker_name
from spkframe.data.recording import Recording

Audio = Any
"""A path, an audio file's bytes, an open file, an array, (samples, rate), or a list of these.

A path is that of a file, a folder or a table, and may have wildcards.
"""


def utterances(audio: Audio, rate: int | None = None, features: bool = False) -> list[Utterance]:
    """Their speakers are blank, unless a table gives them."""
    require(rate is None or isinstance(rate, Real), "rate must be a number of samples a second")
    match audio:
        case Recording():
            return [Utterance(audio, "")]
        case str() | os.PathLike():
            return find_utterances(os.fsdecode(audio), features=features)
        case bytes() | bytearray() | memoryview():
            return utterances(Recording(content=bytes(audio)))
        case _ if hasattr(audio, "read"):
            return utterances(_read(audio))
        case (bytes() | bytearray(), Real()):
            raise SpkframeError(
                "bytes are read as a whole audio file, which has its own rate; "
                "give raw samples as an array, as from numpy.frombuffer"
            )
        case (samples, Real() as own_rate) if _is_array(samples):
            return utterances(samples, int(float(own_rate)))
        case _ if _is_array(audio):
            return utterances(Recording(array=np.asarray(audio), rate=rate))
        case Iterable() if not hasattr(audio, "toarray"):
            return [found for each in audio for found in utterances(each, rate, features)]
    raise SpkframeError(
        f"give paths, bytes, open files or dense arrays as audio, not {type(audio).__name__}"
    )


def _read(file: Any) -> Recording:
    """An open file from where it stands, or from its start if it was just read or written."""
    require(not isinstance(file, io.TextIOBase), 'open the audio file in binary mode, "rb"')
    try:
        content = file.read()
        if not content and hasattr(file, "seekable") and file.seekable():
            file.seek(0)
            content = file.read()
    except (OSError, ValueError) as error:
        raise SpkframeError(f'cannot read the open file ({error}); open it as "rb"') from None
    require(isinstance(content, bytes), f"{type(file).__name__}.read() must give bytes")
    name = getattr(file, "name", None)
    return Recording(Path(name) if isinstance(name, str) else None, content=content)


def _is_array(value: object) -> bool:
    return hasattr(value, "__array__") and np.asarray(value).dtype.kind not in "OUS"


def corpus(
    data: Any, rate: int | None, pattern: str | None, features: bool, allow_twins: bool = False
) -> list[Utterance]:
    """From the path of a corpus, or from speakers mapped to their audio."""
    if isinstance(data, str | os.PathLike):
        return read_corpus(os.fsdecode(data), pattern, features=features, allow_twins=allow_twins)
    require(
        isinstance(data, Mapping), "give a corpus as a path, or as a dict of each speaker's audio"
    )
    found = {speaker_name(name): utterances(audio, rate, features) for name, audio in data.items()}
    require(found and all(found.values()), "every speaker needs at least one recording")
    require(len(found) == len(data), "two of the speakers have the same name")
    if not allow_twins:
        refuse_twins(found)
    return [replace(each, speaker=name) for name, own in found.items() for each in own]
