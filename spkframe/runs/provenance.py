"""What a run was made from: its code, its command, and the content of its corpora."""

import hashlib
import json
import os
import re
import shlex
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from spkframe.base.errors import SpkframeError
from spkframe.base.files import cache_folder, delete_unused, replacing
from spkframe.contracts.registry import registry
from spkframe.data.utterance import Utterance

RECORD = "run.json"


class Dataset(NamedTuple):
    """One corpus of a run."""

    role: str
    """`train`, `strangers`, `background`, `trials`, or the name of a test."""
    source: str
    digest: str
    """Changes with its files' content, spans and labels, and not with where they lie."""
    utterances: int
    speakers: int

    @classmethod
    def of(cls, role: str, source: str, corpus: Sequence[Utterance], *lists: Path) -> "Dataset":
        """`lists` are files that say more of the corpus than its utterances do."""
        recordings = [utterance.recording for utterance in corpus]
        paths = dict.fromkeys(each.path for each in recordings if each.path)
        numbers: dict[Path | None, int] = {path: number for number, path in enumerate(paths)}
        labels = [
            (numbers.get(r.path), r.name.removeprefix(str(r.path)), u.speaker, u.session)
            for u, r in zip(corpus, recordings, strict=True)
        ]
        digest = short_digest([content_digest([*paths, *lists]), labels])
        where = source if "://" in source else str(Path(source).expanduser().resolve())
        speakers = {utterance.speaker for utterance in corpus} - {""}
        return cls(role, without_password(where), digest, len(corpus), len(speakers))


def short_digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str | None:
    """The SHA-256 of a file; None if it is none, or cannot be read."""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def content_digest(paths: Iterable[Path]) -> str:
    """Of these files' bytes. It is kept in the cache for as long as their sizes and times stay."""
    paths = list(paths)
    memo = None
    with suppress(SpkframeError, OSError):
        memo = cache_folder("digests") / short_digest([*map(_stamp, paths)])
        if re.fullmatch("[0-9a-f]{16}", known := memo.read_text(errors="replace")):
            return known
    digest = short_digest([*map(file_digest, paths)])
    if memo:
        with suppress(OSError), replacing(memo, durable=False) as draft:
            delete_unused(memo.parent)
            draft.write_text(digest)
    return digest


def _stamp(path: Path) -> tuple | None:
    with suppress(OSError, ValueError):
        status = path.stat()
        return str(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return None


@cache
def versions() -> dict[str, str]:
    """Of spkframe, and of every package that gives it a component."""
    options = registry().options.values()
    packages = {"spkframe", *(option.package for group in options for option in group.values())}
    return {package: version(package) for package in sorted(packages)}


def origin(arguments: Sequence[str], working_folder: Path) -> dict[str, Any]:
    """The command, and the code that it ran."""
    package = Path(__file__).resolve().parents[2]
    own = _commit(package) if (package / ".git").exists() else None
    in_repository = any(
        os.path.exists(folder / ".git")  # noqa: PTH110 (never raises)
        for folder in (working_folder, *working_folder.parents)
    )
    return {
        "command": without_password(shlex.join(["spkframe", *arguments])),
        "versions": versions(),
        "git_commit": (_commit(working_folder) if in_repository else None) or own,
        "spkframe_commit": own,
    }


@cache
def _commit(folder: Path) -> str | None:
    with suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "rev-parse", "--verify", "HEAD"]
        return subprocess.check_output(command, cwd=folder, stderr=subprocess.DEVNULL).decode()[:-1]
    return None


def without_password(value: Any) -> Any:
    """Text less the `user:password@` of any URL in it. Other values stay as they are."""
    return re.sub(r"://[^/\s]*@", "://", value) if isinstance(value, str) else value
