"""Showing a long run in MLflow while it trains."""

import threading
from collections import deque
from types import TracebackType
from typing import Self

from spkframe.runs import logbook, side
from spkframe.runs.logbook import Entry, History, Outputs

SHORT_RUN_SECONDS = 4
"""A run that ends sooner is logged only after it has printed its result."""
UPDATE_SECONDS = 1


class Live:
    """A block whose curves go to MLflow once it proves long, and whose failure ends the run."""

    def __init__(self, entry: Entry, config: Outputs, restarts: int) -> None:
        self.entry, self.config = entry, config
        self.first_is_saved = restarts == 1
        self.fits, self.seen, self.is_shown = 0, 0, False
        self.unsent = deque[tuple[str, int, History]]()
        self.over = threading.Event()
        self.thread = threading.Thread(target=self._show, daemon=True)

    def __enter__(self) -> Self:
        if self.entry.tracking.enabled:
            self.thread.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self.over.set()
        if self.thread.is_alive():
            self.thread.join()
        if self.is_shown:
            self._send()
            if error:
                status = "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED"
                side.send(logbook.end, self.entry, status, self.config)

    def watch(self, history: History) -> None:
        """Note the new iterations of a fit. Folds and restarts are fits of their own."""
        if not self.entry.tracking.enabled:
            return
        if not self.fits or len(history) <= self.seen:
            self.fits, self.seen = self.fits + 1, 0
        is_saved = self.fits == 1 and self.first_is_saved
        fit = logbook.SAVED_FIT if is_saved else f"fit_{self.fits}"
        self.unsent.append((fit, self.seen, history[self.seen :]))
        self.seen = len(history)

    def _show(self) -> None:
        while not self.over.wait(UPDATE_SECONDS if self.is_shown else SHORT_RUN_SECONDS):
            if self.unsent or not self.is_shown:
                side.start()
                self.is_shown = True
                self._send()

    def _send(self) -> None:
        curves: dict[str, tuple[str, int, list]] = {}
        for _ in range(len(self.unsent)):
            fit, first, records = self.unsent.popleft()
            curves.setdefault(fit, (fit, first, []))[2].extend(records)
        side.send(logbook.follow, self.entry, list(curves.values()))
