"""Finding recordings, and their speakers, in whatever form a user has them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from spkframe.data.folders import read_folder, recordings_in, walk
from spkframe.data.kaldi import is_kaldi_folder, read_kaldi_folder
from spkframe.data.manifests import read_manifest, refuse_mixed_dimensions
from spkframe.data.recording import Recording
from spkframe.data.utterance import Utterance
from spkframe.errors import SpkframeError

__all__ = ["Utterance", "find_recordings", "read_corpus", "refuse_mixed_dimensions"]


def read_corpus(
    path: str | Path, pattern: str | None = None, *, features: bool = False
) -> list[Utterance]:
    """The utterances of a folder, Kaldi data folder or table. Their files are not checked.

    `pattern` finds the labels in a folder's file names, as in `{speaker}_{session}_*`.
    `features` prefers feature files to audio, where a folder has both.
    """
    path = Path(os.path.expanduser(path))  # noqa: PTH111 (never raises)
    with _reporting(path):
        if not path.is_dir():
            utterances = read_manifest(path)
        elif is_kaldi_folder(path):
            utterances = read_kaldi_folder(path, features)
        else:
            utterances = read_folder(path, pattern, features)
    if not utterances:
        raise SpkframeError(f"{path} holds no recordings; give a folder of speakers or a manifest")
    return utterances


def find_recordings(paths: Iterable[str | Path]) -> list[Recording]:
    """The recordings in files and folders. A path with none is kept, and fails when read."""
    recordings = []
    for path in map(Path, paths):
        with _reporting(path):
            files = list(walk(path)) if os.path.isdir(path) else []  # noqa: PTH112 (never raises)
        recordings += [each for file in files or [path] for each in recordings_in(file)]
    return recordings


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = str(error.strerror).lower()
        raise SpkframeError(
            f"cannot read {error.filename or path}: {cause}; check the path"
        ) from None
