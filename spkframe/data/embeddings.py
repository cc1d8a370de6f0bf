"""Files of embeddings, as `spkframe embed` writes them: NumPy's .npz, or a Kaldi archive."""

import struct
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from spkframe.base.errors import SpkframeError, UnreadableError, require
from spkframe.base.files import replacing
from spkframe.data.archives import matrix_offsets, read_archive
from spkframe.data.recording import Recording
from spkframe.data.utterance import Utterance, labelled

SUFFIXES = (".npz", ".ark")


class Embeddings(NamedTuple):
    """A vector for each of some recordings."""

    ids: list[str]
    vectors: np.ndarray
    """Recordings × dimensions."""
    speakers: list[str]
    """Blank where they are not known."""

    def save(self, path: str | Path) -> None:
        """As an .npz of `ids`, `embeddings` and `speakers`, or as a binary Kaldi .ark."""
        path = Path(path)
        check_destination(path, self.ids)
        vectors = self.vectors.astype("<f4")
        with replacing(path, private=True) as draft, draft.open("wb") as file:
            if path.suffix.lower() == ".npz":
                np.savez(file, ids=self.ids, embeddings=vectors, speakers=self.speakers)
                return
            header = b" \0BFV " + struct.pack("<bi", 4, vectors.shape[1])
            for key, vector in zip(self.ids, vectors, strict=True):
                file.write(key.encode(errors="surrogateescape") + header + vector.tobytes())


def check_destination(path: Path, ids: Sequence[str]) -> None:
    """Raises if embeddings with these ids could not be saved there."""
    require(path.suffix.lower() in SUFFIXES, f"{path} must end in .npz, or in .ark for Kaldi")
    require(path.parent.is_dir(), f"there is no folder {path.parent}; make it first")
    if path.suffix.lower() == ".ark":
        for key in ids:
            require(
                key.split() == [key],
                f"Kaldi's ids cannot hold spaces, as {key!r} does; rename it, or write an .npz",
            )


def is_embeddings(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and path.is_file()


def read_embeddings(path: Path, needs_speaker: bool = False) -> list[Utterance]:
    """An utterance for each vector, with its id in the column `utterance`."""
    try:
        ids, vectors, speakers = (_read_npz if path.suffix.lower() == ".npz" else _read_ark)(path)
    except (UnreadableError, BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        raise SpkframeError(
            f"{path} is not a whole file of embeddings ({error}); make one with spkframe embed"
        ) from None
    for key, count in Counter(ids).most_common(1):
        require(count == 1, f"{path} has {count} vectors with the id {key!r}; keep one")
    require(
        all(speakers) or not needs_speaker,
        f"{path} does not name every speaker; embed a labelled corpus, into an .npz",
    )
    path = path.absolute()  # or extraction would copy every recording to make it so
    return [
        labelled(Recording(path, item=row, array=vector), {"utterance": key, "speaker": speaker})
        for row, (key, vector, speaker) in enumerate(zip(ids, vectors, speakers, strict=True))
    ]


def with_vectors(utterances: Sequence[Utterance]) -> list[Utterance]:
    """With those that are single vectors in Kaldi archives read, an archive at a time.

    Opening the archive for each would take longer than all the rest of a run.
    """
    archives: dict[Path, dict[int, np.ndarray]] = {}

    def loaded(utterance: Utterance) -> Utterance:
        path, offset = utterance.recording.path, utterance.recording.item
        if path is None or offset is None:
            return utterance
        if path not in archives:
            archives[path] = _vectors_by_offset(path)
        if (vector := archives[path].get(offset)) is None:
            return utterance
        return replace(utterance, recording=Recording(path, item=offset, array=vector))

    return [*map(loaded, utterances)]


def _vectors_by_offset(path: Path) -> dict[int, np.ndarray]:
    """Up to the first matrix of several rows. What cannot be read is reported when it is used."""
    vectors = {}
    with suppress(UnreadableError, OSError, ValueError):
        for offset, (_, matrix) in zip(matrix_offsets(path), read_archive(path), strict=False):
            if len(matrix) > 1:
                break
            vectors[offset] = matrix.copy()  # a view would hold the file open
    return vectors


def _read_npz(path: Path) -> tuple[list[str], Sequence[np.ndarray], list[str]]:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
        ids, vectors = arrays["ids"], arrays["embeddings"]
        speakers = arrays.get("speakers", np.full(len(ids), ""))
    if not ids.shape == speakers.shape == vectors.shape[:-1]:
        raise ValueError("it needs an id for each row of its embeddings")
    return ids.astype(str).tolist(), list(vectors), speakers.astype(str).tolist()


def _read_ark(path: Path) -> tuple[list[str], Sequence[np.ndarray], list[str]]:
    entries = list(read_archive(path))
    return [key for key, _ in entries], [matrix for _, matrix in entries], [""] * len(entries)
