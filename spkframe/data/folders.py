"""Corpora in folders: which files are recordings, and whom their paths name."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from spkframe.base.errors import SpkframeError
from spkframe.data.archives import is_archive, matrix_offsets
from spkframe.data.patterns import advice, labels
from spkframe.data.recording import Recording
from spkframe.data.utterance import Utterance, labelled
from spkframe.data.vectors import read_head


def _suffixes(names: str) -> set[str]:
    return {f".{name}" for name in names.split()}


# Suffixes only help to pick a folder's files; their content decides how they are read.
AUDIO_SUFFIXES = _suffixes("aac aif aiff flac m4a mp3 mp4 ogg opus sph wav webm wma")
FEATURE_SUFFIXES = _suffixes("ark fbank fea htk mfc mfcc npy plp")
DOCUMENT_SUFFIXES = _suffixes(
    "7z asd bmp csv db doc docx gif gz ini jpeg jpg json lnk ods odt pdf pk pkf png pyc reapeaks "
    "sfk spk tar textgrid tgz tsv txt xls xlsx xml zip"
)
SYSTEM_NAMES = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "lost+found"}

_PLAIN_TEXT = re.compile(rb"(?!NIST_1A)[^\0-\x08]*")  # SPHERE has a long header of text


def read_folder(root: Path, pattern: str | None, features: bool) -> list[Utterance]:
    """Labels come from `pattern`, or else from `speaker/session/...`."""
    files = list(walk(root))
    unwanted = AUDIO_SUFFIXES if features else FEATURE_SUFFIXES
    files = [file for file in files if file.suffix.lower() not in unwanted] or files
    utterances = []
    for file in files:
        inside = file.relative_to(root)
        folders = dict(zip(("speaker", "session"), inside.parts[:-1], strict=False))
        columns = labels(inside, pattern) if pattern else folders
        if not columns:
            raise _unlabelled(file, files, pattern)
        utterances += [labelled(recording, columns) for recording in recordings_in(file)]
    return utterances


def walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """The files that may be recordings, sorted. Links are followed, but never back up the tree."""
    real = folder.resolve()
    if real in above:
        return
    above |= {real, *real.parents}
    for path in visible_entries(folder):
        if path.is_dir():
            yield from walk(path, above)
        elif may_be_recording(path):
            yield path


def visible_entries(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if p.name[0] != "." and p.name not in SYSTEM_NAMES)


def may_be_recording(file: Path) -> bool:
    """False only for obvious documents: a broken recording must be reported, not passed over."""
    if has_recording_suffix(file.name):
        return True
    if file.suffix.lower() in DOCUMENT_SUFFIXES:
        return False
    head = _head(file)
    return head is None or is_archive(head) or not _PLAIN_TEXT.fullmatch(head)


def has_recording_suffix(name: str) -> bool:
    suffix = os.path.splitext(name)[1].lower()  # noqa: PTH122 (any text, and quickly)
    return suffix in AUDIO_SUFFIXES or suffix in FEATURE_SUFFIXES


def recordings_in(file: Path) -> list[Recording]:
    """The file itself, or each matrix of a Kaldi archive."""
    if is_archive(_head(file) or b""):
        return [Recording(file, item=offset) for offset in matrix_offsets(file)]
    return [Recording(file)]


def _head(file: Path) -> bytes | None:
    try:
        return read_head(file) if file.is_file() else None
    except OSError:  # reported, with all the others, when the recording is read
        return None


def _unlabelled(file: Path, files: list[Path], pattern: str | None) -> SpkframeError:
    if pattern:
        problem = f"does not match data.pattern {pattern}; change one of them"
    else:
        problem = (
            "is in no speaker's folder; give each speaker a folder, or put {speaker} where the "
            "name is in data.pattern"
        )
    neighbours = [each for each in files if each.parent == file.parent]
    return SpkframeError(f"{file} {problem}{advice(neighbours)}")
