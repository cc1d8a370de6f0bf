"""Using a model on a few recordings takes less time in NumPy than Numba takes to load."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_small_job = ContextVar("small_job", default=False)
_allowance = 0.4
"""The seconds that NumPy may yet lose in this process: about what loading costs."""


@contextmanager
def small_job() -> Iterator[None]:
    """Training stays outside this, so that its rounding never depends on what ran before."""
    token = _is_small_job.set(True)
    try:
        yield
    finally:
        _is_small_job.reset(token)


def worth_compiling(seconds: float) -> bool:
    """Whether to use compiled code for work that takes about this much longer in NumPy."""
    global _allowance
    if not _is_small_job.get() or "spkframe.numerics.lanes" in sys.modules:
        return True
    _allowance -= seconds
    return _allowance < 0
