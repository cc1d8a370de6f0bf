"""Finding recordings, and their speakers, in whatever form a user has them."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spkframe.base.errors import SpkframeError
from spkframe.data.embeddings import is_embeddings, read_embeddings
from spkframe.data.folders import read_folder, recordings_in, walk
from spkframe.data.kaldi import is_kaldi_folder, read_kaldi_folder
from spkframe.data.manifests import read_manifest, refuse_mixed_dimensions
from spkframe.data.names import refuse_twins
from spkframe.data.utterance import Utterance

__all__ = ["Utterance", "find_utterances", "read_corpus", "refuse_mixed_dimensions"]

LIST_SUFFIXES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".list")
"""Among recordings, a file is taken for a list only by its name."""


def read_corpus(
    path: str | Path,
    pattern: str | None = None,
    *,
    features: bool = False,
    allow_twins: bool = False,
) -> list[Utterance]:
    """The utterances of a folder, Kaldi data folder or table. Their files are not checked.

    `pattern` finds the labels in a folder's file names, as in `{speaker}_{session}_*`.
    `features` prefers feature files to audio, where a folder has both.
    `allow_twins` lets nearly equal names through, for a caller that reports them.
    """
    path = Path(os.path.expanduser(path))  # noqa: PTH111 (never raises)
    with _reporting(path):
        if is_embeddings(path):
            utterances = read_embeddings(path, needs_speaker=True)
        elif not path.is_dir():
            utterances = read_manifest(path)
        elif is_kaldi_folder(path):
            utterances = read_kaldi_folder(path, features)
        else:
            utterances = read_folder(path, pattern, features)
    if not utterances:
        raise SpkframeError(f"{path} holds no recordings; give a folder of speakers or a manifest")
    if not allow_twins:
        refuse_twins(each.speaker for each in utterances)
    return utterances


def find_utterances(path: str | Path, *, features: bool = False) -> list[Utterance]:
    """What a file, folder, Kaldi data folder or table holds; the speakers may be blank.

    Wildcards are expanded, as Windows leaves that to programs. A path with nothing is kept, and
    fails when read.
    """
    return [found for each in _expanded(Path(path)) for found in _utterances_at(each, features)]


def _expanded(path: Path) -> list[Path]:
    """What `~`, `*` and `?` stand for, unless something has that very name."""
    if os.path.lexists(path):
        return [path]
    text = os.path.expanduser(path)  # noqa: PTH111 (never raises)
    matches = glob.glob(text.replace("[", "[[]")) if "\0" not in text else []  # noqa: PTH207
    return list(map(Path, sorted(matches))) or [path]


def _utterances_at(path: Path, features: bool) -> list[Utterance]:
    with _reporting(path):
        is_folder = os.path.isdir(path)  # noqa: PTH112 (never raises)
        if is_folder and is_kaldi_folder(path):
            return read_kaldi_folder(path, features)
        if is_embeddings(path) and path.suffix.lower() == ".npz":  # an .ark may hold matrices
            return read_embeddings(path)
        if not is_folder and path.suffix.lower() in LIST_SUFFIXES:
            return read_manifest(path, needs_speaker=False)
        files = list(walk(path)) if is_folder else []
    return [Utterance(each, "") for file in files or [path] for each in recordings_in(file)]


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = str(error.strerror).lower()
        raise SpkframeError(
            f"cannot read {error.filename or path}: {cause}; check the path"
        ) from None
