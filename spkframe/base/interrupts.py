"""Making Ctrl-C and SIGTERM stop the program, wherever they land."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def handle_signals() -> None:
    """SIGTERM becomes a KeyboardInterrupt. One that a destructor swallows is sent again."""

    def terminate(number: int, _: Any) -> None:
        raise KeyboardInterrupt(number)

    def unraisable(event: Any) -> None:
        if isinstance(event.exc_value, KeyboardInterrupt):
            threading.Timer(0.05, os.kill, [os.getpid(), signal_of(event.exc_value)]).start()
        else:
            sys.__unraisablehook__(event)

    signal.signal(signal.SIGTERM, terminate)
    sys.unraisablehook = unraisable


def signal_of(interrupt: KeyboardInterrupt) -> int:
    return interrupt.args[0] if interrupt.args else signal.SIGINT


@contextmanager
def unmasked() -> Iterator[None]:
    """An interrupt that lands as compiled code returns comes wrapped in other errors."""
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while cause := cause and (cause.__cause__ or cause.__context__):
            if isinstance(cause, KeyboardInterrupt):
                raise KeyboardInterrupt(signal_of(cause)) from None
        raise
