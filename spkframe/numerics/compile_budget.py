"""Using a model on a few recordings takes less time in NumPy than Numba takes to load."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_small_job = ContextVar("small_job", default=False)
_seconds_left = 0.4
"""Seconds that this process may still lose by using NumPy; at first, what Numba takes to load."""


@contextmanager
def small_job() -> Iterator[None]:
    """Let the work inside use NumPy while that is quicker than loading compiled code.

    Training is never inside, so that its rounding does not depend on what ran before.
    """
    token = _is_small_job.set(True)
    try:
        yield
    finally:
        _is_small_job.reset(token)


def worth_compiling(seconds: float) -> bool:
    """Whether to use compiled code for work that takes about this much longer in NumPy."""
    global _seconds_left
    if not _is_small_job.get() or "spkframe.numerics.lanes" in sys.modules:
        return True
    _seconds_left -= seconds
    return _seconds_left < 0
