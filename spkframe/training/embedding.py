"""A vector for each recording, from the pretrained network or from a model."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from spkframe.base.errors import Refusal, SpkframeError, require
from spkframe.base.progress import progress
from spkframe.contracts.templates import TemplateModel
from spkframe.data.arguments import Audio, utterances
from spkframe.data.embeddings import Embeddings, check_destination
from spkframe.data.utterance import Utterance
from spkframe.features.frontend import TimedFrames
from spkframe.features.reading import Reading
from spkframe.recognition.recogniser import Recogniser, load
from spkframe.recognition.state import State
from spkframe.training.pretrained import pretrained_frontend


def embed(
    audio: Audio,
    out: str | os.PathLike | None = None,
    *,
    model: Recogniser | str | os.PathLike | None = None,
    rate: int | None = None,
    on_refusal: Callable[[str, Refusal], object] | None = None,
) -> Embeddings:
    """A unit-length vector for each recording, saved to `out` (.npz or .ark) if that is given.

    They are the pretrained network's own, or else those that `model` compares by their cosines.
    A recording that is unreadable or silent raises. Given `on_refusal`, it is left out, and that
    is called with its name and the cause.
    """
    state = (
        None if model is None else (model if isinstance(model, Recogniser) else load(model)).state
    )
    vector_of = _of_model(state) if state else _of_network
    found = _identified(
        audio, rate, state is not None and not state.background.frontend.reads_audio
    )
    if out is not None:
        check_destination(Path(out), list(found))
    recordings = [utterance.recording for utterance in found.values()]
    reading = state.reading(recordings) if state else Reading(pretrained_frontend(), recordings)

    vectors = {}
    with progress("embedding", len(found), "file") as bar:
        for key, recording, spoken in zip(found, recordings, reading, strict=True):
            if not isinstance(spoken, Exception):
                vectors[key] = vector_of(spoken)
            elif on_refusal:
                on_refusal(recording.name, spoken)
            else:
                raise type(spoken)(f"{recording.name}: {spoken}")
            bar.update()
    require(vectors, "none of the recordings can be embedded; give some with speech")
    speakers = [found[key].speaker for key in vectors]
    embeddings = Embeddings(list(vectors), np.array([*vectors.values()], np.float32), speakers)
    if out is not None:
        embeddings.save(Path(out))
    return embeddings


def _of_network(spoken: TimedFrames) -> np.ndarray:
    total = spoken.values.sum(0)
    return total / np.linalg.norm(total)


def _of_model(state: State) -> Callable[[TimedFrames], np.ndarray]:
    model = state.gallery.model
    if not isinstance(model, TemplateModel) or type(model).embed is TemplateModel.embed:
        raise SpkframeError("this model makes no embeddings; use a pretrained or i-vector model")
    return lambda spoken: model.embed(state.gallery.summaries(state.shard([spoken])))[0]


def _identified(audio: Audio, rate: int | None, features: bool) -> dict[str, Utterance]:
    """Each recording once, by its id: its corpus's name for it, or its path, or its place."""
    found: dict[str, Utterance] = {}
    for place, utterance in enumerate(_labelled(audio, rate, features)):
        recording = utterance.recording
        if not (key := utterance.columns.get("utterance")):
            key = recording.path.as_posix() if recording.path else str(place)
            key += "" if recording.item is None else f":{recording.item}"
            if recording.start or recording.end is not None:
                key += f"@{recording.start or 0:.8g}-{recording.end or ''}"
        first = found.setdefault(key, utterance).recording
        require(
            first.name == recording.name,
            f"{first.name} and {recording.name} both have the id {key!r}; embed them separately",
        )
    return found


def _labelled(audio: Audio, rate: int | None, features: bool) -> Iterable[Utterance]:
    """As in a corpus, a file's speaker is the first folder below the one that was given."""
    is_list = isinstance(audio, Sequence) and all(isinstance(a, str | os.PathLike) for a in audio)
    for each in audio if is_list and not isinstance(audio, str) else [audio]:
        root = Path(each) if isinstance(each, str | os.PathLike) else None
        for utterance in utterances(each, rate, features):
            path = utterance.recording.path
            if root and path and not utterance.speaker and root in path.parent.parents:
                utterance = replace(utterance, speaker=path.relative_to(root).parts[0])
            yield utterance
