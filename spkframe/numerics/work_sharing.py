"""Sharing out rounds of work that are too brief to wake threads for.

Each thread has a seat, and seat 0 leads. The others stay inside the compiled function from one
round to the next, and leave when none comes. A thread starts on the same items each round, which
are then in its cache, and goes on to whatever is left. So no seat but the first need be filled.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from spkframe.numerics.lanes import compiled, pointer

POLLS = 200_000
"""Times that a helper thread asks for work before it leaves: about a millisecond in all."""


def new_counters(seats: int) -> np.ndarray:
    """Counters, a cache line apart: each seat's items not yet taken, then all those unfinished."""
    return np.zeros((seats + 1, 16), np.int64)


def _atomic(operation: str) -> Any:
    @intrinsic
    def change(_: Any, counters: Any, counter: Any, value: Any) -> Any:
        """Apply the operation to one counter atomically, and return its earlier value."""

        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            place = pointer(context, builder, counters, args[0], [args[1], args[1].type(0)], 1)
            place = builder.bitcast(place, args[2].type.as_pointer())
            return builder.atomic_rmw(operation, place, args[2], "seq_cst")

        return types.int64(counters, types.intp, types.int64), emit

    return change


_add, _exchange = _atomic("add"), _atomic("xchg")


@compiled
def begin(counters: np.ndarray, items: int, seat: int) -> int:
    """This thread's first item, or −1. The leader thereby opens a round."""
    seats = len(counters) - 1
    if seat == 0:
        _exchange(counters, seats, items)
        for each in range(seats):
            _exchange(counters, each, (each + 1) * items // seats - each * items // seats)
    return _take(counters, items, seat)


@compiled
def advance(counters: np.ndarray, items: int, seat: int) -> int:
    """Count an item as finished and take the next. The leader gets −1 once all are finished."""
    _add(counters, len(counters) - 1, -1)
    return _take(counters, items, seat)


@compiled
def _take(counters: np.ndarray, items: int, seat: int) -> int:
    """An item that nobody has taken, this seat's own first; or −1."""
    seats = len(counters) - 1
    for turn in range(POLLS if seat else seats):
        # After one look at the other seats, a helper watches its own.
        owner = (seat + turn) % seats if turn < seats else seat
        untaken = _add(counters, owner, -1)
        if untaken > 0:
            return (owner + 1) * items // seats - untaken
    while seat == 0 and _add(counters, seats, 0):
        pass
    return -1
