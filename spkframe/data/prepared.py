"""Corpora that spkframe prepares in the cache: folders made once, and their manifests."""

import csv
import shutil
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from filelock import FileLock

from spkframe.base.errors import SpkframeError


def made_once(folder: Path, fill: Callable[[Path], None]) -> Path:
    """`folder`, filled by one process under another name, so that it exists only when whole."""
    if folder.exists():
        return folder
    draft = folder.with_name(f"{folder.name}.part")
    try:
        with FileLock(folder.with_name(f"{folder.name}.lock")):
            if not folder.exists():
                shutil.rmtree(draft, ignore_errors=True)  # what a killed process left
                draft.mkdir()
                try:
                    fill(draft)
                    draft.rename(folder)
                finally:
                    shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise SpkframeError(
            f"cannot write {folder}: {error.strerror or error}; "
            "make room, or set SPKFRAME_CACHE to another folder"
        ) from None
    return folder


def write_manifest(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([columns, *rows])
