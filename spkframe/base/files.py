"""Where files are kept, who may read them, and how they are replaced."""

import os
import secrets
import stat
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from spkframe.base.errors import SpkframeError

KEPT_SECONDS = 30 * 86_400
"""How long the cache keeps a file that nothing uses."""
PRIVATE_FILE, PRIVATE_FOLDER = 0o600, 0o700
_DRAFTS = f".{'[0-9a-f]' * 16}.part"


def cache_folder(name: str) -> Path:
    """A folder of the user's cache, private because features and downloads hold voices."""
    from platformdirs import user_cache_path

    try:
        root = Path(os.environ.get("SPKFRAME_CACHE") or user_cache_path("spkframe")).expanduser()
        root.mkdir(mode=PRIVATE_FOLDER, parents=True, exist_ok=True)
        return private_folder(root.absolute() / name)
    except (OSError, RuntimeError) as error:  # the latter, for a user who has no home
        raise SpkframeError(
            f"cannot make the cache ({error}); set SPKFRAME_CACHE to a writable folder"
        ) from None


def private_folder(path: Path) -> Path:
    """`path`, made so that only its owner can enter. One that exists is left as it is."""
    path.mkdir(mode=PRIVATE_FOLDER, parents=True, exist_ok=True)
    return path


def make_private(path: Path) -> None:
    """Take from all but the owner a file, or a folder and its contents, that a library wrote."""
    for each in (path, *(path.rglob("*") if path.is_dir() else ())):
        if not each.is_symlink():
            each.chmod(PRIVATE_FOLDER if each.is_dir() else PRIVATE_FILE)


def prune_cache() -> None:
    """Delete features and checkpoints long unused, and what killed runs left half written."""
    for name in ("features", "checkpoints"):
        clear_drafts(cache_folder(name))
        delete_unused(cache_folder(name))


def delete_unused(folder: Path) -> None:
    """Delete the files of `folder` that were last touched over KEPT_SECONDS ago."""
    for file in folder.iterdir():
        with suppress(OSError):
            index = file.with_suffix(".json")  # touched at each use of the file that it describes
            if time.time() - (index if index.exists() else file).stat().st_mtime > KEPT_SECONDS:
                file.unlink()


def locked(path: Path) -> AbstractContextManager:
    """Wait until no other process or thread has `path` locked. It need not exist."""
    from filelock import FileLock

    path = path.resolve()
    # The lock file is empty. All may open it, or an edit by root would lock the owner out.
    return FileLock(path.with_name(f".{path.name}.lock"), mode=0o666)


@contextmanager
def replacing(path: Path, durable: bool = True, private: bool = False) -> Iterator[Path]:
    """An empty draft that becomes `path` on success, so readers never see half a file.

    A file that is replaced keeps its owner and permissions. A new one is its owner's alone if
    `private`, as all that holds a voice must be. With `durable`, it survives a power cut.
    """
    path = path.resolve()
    clear_drafts(path.parent)
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        path.parent.stat()  # locking would make a mistyped folder
        with _claimed(draft):
            draft.touch(PRIVATE_FILE if private or path.exists() else 0o666, exist_ok=False)
            yield draft
            if durable:
                with draft.open("rb+") as file:
                    os.fsync(file.fileno())
            with suppress(FileNotFoundError):
                _inherit(path.stat(), draft)
            draft.replace(path)
    except OSError as error:
        if str(error.filename).startswith(str(draft)):
            error.filename = str(path)
        raise


def clear_drafts(folder: Path) -> None:
    """Delete the drafts that killed processes left in `folder`, and none still being written."""
    for draft in folder.glob(_DRAFTS):
        with suppress(OSError), _claimed(draft):
            pass


@contextmanager
def _claimed(draft: Path) -> Iterator[None]:
    """Hold a draft's lock, which dies with the process, and delete both afterwards.

    Raises `TimeoutError` if the lock is another's.
    """
    from filelock import FileLock

    lock = draft.with_name(f"{draft.name}.lock")
    held = FileLock(lock, timeout=0).acquire()
    try:
        with held:
            try:
                yield
            finally:
                draft.unlink(missing_ok=True)
    finally:
        with suppress(OSError):
            lock.unlink()


def _inherit(old: os.stat_result, draft: Path) -> None:
    """Give `draft` the owner, group and permissions of the file that it replaces, if allowed."""
    mode = stat.S_IMODE(old.st_mode)
    if hasattr(os, "chown"):
        for owner in (-1, old.st_uid):  # anyone may keep a group of theirs; only root, the owner
            with suppress(OSError):
                os.chown(draft, owner, old.st_gid)
    if draft.stat().st_gid != old.st_gid:
        mode &= ~stat.S_IRWXG  # they were granted to another group
    draft.chmod(mode)
