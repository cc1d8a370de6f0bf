"""Unlabelled recordings, sorted by voice."""

import csv
import io
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spkframe.base.errors import require
from spkframe.base.threads import single_threaded_blas
from spkframe.data.arguments import Audio, utterances
from spkframe.data.recording import Recording
from spkframe.data.utterance import Utterance
from spkframe.features.frontend import TimedFrames
from spkframe.numerics.compile_budget import small_job
from spkframe.recognition.decisions import Decision
from spkframe.recognition.state import State
from spkframe.recognition.timelines import voices
from spkframe.recognition.timelines.clustering import by_voice, threshold_for_recordings
from spkframe.recognition.timelines.timeline import write_text


@dataclass(frozen=True)
class Grouping:
    """Recordings with the names of their voices. Iterating over it gives them as they came."""

    utterances: tuple[Utterance, ...]
    skipped: tuple[Decision, ...]
    """The recordings that have no speech or cannot be read, and why."""

    def __iter__(self) -> Iterator[Utterance]:
        return iter(self.utterances)

    def __len__(self) -> int:
        return len(self.utterances)

    @property
    def speakers(self) -> dict[str, list[Recording]]:
        """Each voice's recordings, as `train` and `enrol` take them."""
        found: dict[str, list[Recording]] = {}
        for each in self.utterances:
            found.setdefault(each.speaker, []).append(each.recording)
        return found

    def manifest(self, folder: Path | None = None) -> str:
        """CSV for a file in `folder`. Paths outside that folder, or with none, are absolute."""
        rows = [
            {"path": _listed(each, folder), "speaker": _inert(name)}
            | {
                key: at
                for key in ("start", "end", "channel")
                if (at := getattr(each, key)) is not None
            }
            for name, own in self.speakers.items()
            for each in own
        ]
        columns = list(dict.fromkeys(key for row in rows for key in row))
        writer = csv.DictWriter(text := io.StringIO(), columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        return text.getvalue()

    def save(self, path: str | os.PathLike) -> None:
        """Write the manifest."""
        path = Path(path).expanduser()
        write_text(path, self.manifest(path.absolute().parent))


def group(
    state: State,
    audio: Audio,
    *,
    rate: int | None = None,
    speakers: int | None = None,
    false_accept: float | None = None,
) -> Grouping:
    """Recordings of one speaker each, in as many groups as there seem to be, or in `speakers`."""
    judge = voices.namer(state, speakers, false_accept)
    recordings = [each.recording for each in utterances(audio, rate)]
    with single_threaded_blas(), small_job():
        spoken, skipped = voices.speech_in(state, recordings)
        vectors = voices.embeddings(state, frames := list(spoken.values()))
        weights, threshold = np.ones(len(vectors), np.float32), threshold_for_recordings(vectors)
        labels = by_voice(vectors, weights, threshold, count=speakers).labels
        members: dict[int, list[TimedFrames]] = {}
        for label, own in zip(labels.tolist(), frames, strict=True):
            members.setdefault(label, []).append(own)
        pooled = {label: TimedFrames.joined(own) for label, own in members.items()}
        names = voices.names_of(judge, len(pooled), pooled, apart=bool(speakers))
    found = (
        Utterance(recordings[n], names[label]) for n, label in zip(spoken, labels, strict=True)
    )
    return Grouping(tuple(found), tuple(skipped))


def _listed(recording: Recording, folder: Path | None) -> str:
    """Its path as a manifest reads it back, and as a spreadsheet takes for text."""
    is_file = recording.path and recording.array is None and recording.content is None
    require(is_file, "a manifest lists files; for audio in memory, use `speakers`")
    path = Path(str(recording.path)).absolute()
    if folder and path.is_relative_to(folder):
        path = path.relative_to(folder)
    text = path.as_posix()
    return text if path.is_absolute() or text[0].isalnum() else f"./{text}"


def _inert(name: str) -> str:
    """A space keeps a spreadsheet from running a name as a formula, and is trimmed on reading."""
    return name if name[0].isalnum() else f" {name}"
