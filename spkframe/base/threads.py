"""This machine's cores, and the one pool of threads that works on them."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from functools import cache
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
Items = Sequence[Any] | Any
_this_thread = threading.local()


@cache
def cores() -> int:
    """The threads to use: OMP_NUM_THREADS, which joblib and Slurm set, or every core."""
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(asked)) if asked.isdigit() else len(allowed or range(os.cpu_count() or 1))


@cache
def _pool() -> ThreadPoolExecutor:
    # Once glibc has freed a block this large it reuses smaller ones, such as NumPy's temporaries,
    # instead of having the system clear new pages for each.
    np.empty(31 << 20, np.uint8)
    return ThreadPoolExecutor(cores(), initializer=lambda: setattr(_this_thread, "busy", True))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _BlasLimit:
    """The limit is the process's, so the first block to enter sets it and the last lifts it."""

    def __init__(self) -> None:
        self.lock, self.blocks, self.lifting = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if not self.blocks:
                self.lifting.enter_context(_blas().limit(limits=1))
            self.blocks += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.blocks -= 1
            if not self.blocks:
                self.lifting.close()


_blas_limit = _BlasLimit()


def single_threaded_blas() -> AbstractContextManager:
    """Keeps BLAS from starting threads, which would spin on the cores that ours fill."""
    return _blas_limit


def threaded(function: Callable[..., T], *items: Items) -> Iterator[T]:
    """Like `map`, on this machine's cores."""
    if len(items[0]) < 2 or cores() == 1 or hasattr(_this_thread, "busy"):
        return map(function, *items)
    return _pool().map(function, *items)


def in_background(function: Callable[..., T], *arguments: Any) -> Future[T]:
    return _pool().submit(function, *arguments)
