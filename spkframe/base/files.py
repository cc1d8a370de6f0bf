"""Where files are kept, and how they are replaced."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

KEPT_SECONDS = 30 * 86_400


def cache_folder(name: str) -> Path:
    """A folder of the user's cache, private because features and downloads hold voices."""
    from platformdirs import user_cache_path

    root = Path(os.environ.get("SPKFRAME_CACHE") or user_cache_path("spkframe")).absolute()
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    (root / name).mkdir(exist_ok=True)
    return root / name


def prune_cache() -> None:
    """Delete features and checkpoints long unused, and what killed runs left half written."""
    for file in [*cache_folder("features").iterdir(), *cache_folder("checkpoints").iterdir()]:
        with suppress(OSError):
            index = file.with_suffix(".json")  # touched at each use
            if time.time() - (index if index.exists() else file).stat().st_mtime > KEPT_SECONDS:
                file.unlink()


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[Path]:
    """A temporary path that becomes `path` on success, so readers never see half a file."""
    path = path.resolve()
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        yield draft
        if path.exists():
            shutil.copymode(path, draft)
        if durable:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
