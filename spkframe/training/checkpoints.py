"""Checkpoints of long training, which the same training finds again by itself."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from spkframe.base.errors import SpkframeError
from spkframe.base.files import cache_folder
from spkframe.contracts import storage

log = logging.getLogger("spkframe")


class Checkpoints:
    """Saves every so many seconds. Leaving the `with` block without an error deletes them all."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.last, self.paths = seconds, time.monotonic(), set[Path]()

    def __enter__(self) -> "Checkpoints":
        return self

    def __exit__(self, error: type | None, *_: object) -> None:
        if error is None:
            for path in self.paths:
                path.unlink(missing_ok=True)

    def load(self, key: Callable[[], str]) -> Any:
        """What was last saved under this key, if anything. The key is costly, so it is lazy."""
        folder = cache_folder("checkpoints")
        if any(folder.iterdir()) and (path := folder / key()).exists():
            self.paths.add(path)
            with suppress(SpkframeError):
                saved = storage.read(path)
                log.warning("Resuming from a checkpoint.")
                return saved
        return None

    def save_if_due(self, key: Callable[[], str], progress: Any) -> None:
        if time.monotonic() - self.last >= self.seconds:
            path = cache_folder("checkpoints") / key()
            try:
                storage.write(path, progress)
            except OSError as error:
                log.warning("Training goes on without a checkpoint: %s", error)
            self.paths.add(path)
            self.last = time.monotonic()
