"""Where shards live and work on them is done."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar

from spkframe.base.stored import Stored
from spkframe.base.threads import Items, T, threaded
from spkframe.numerics.tiles import Tiles


@dataclass
class Engine(Stored):
    """Threads on this machine."""

    requires: ClassVar[set[str]] = set()
    """Capabilities that the model and the algorithm must have between them."""

    def running(self) -> AbstractContextManager:
        """Holds whatever the engine needs for as long as its shards are in use."""
        return nullcontext()

    def map(self, function: Callable[..., T], *items: Items) -> Iterator[T]:
        """The results, in order. What `place` returned arrives as the value it stands for."""
        return threaded(function, *items)

    def place(self, function: Callable[..., Any], *items: Items) -> list[Any]:
        """Like `map`, but the results stay where they were computed."""
        return list(self.map(function, *items))

    def tiles(self) -> Tiles:
        """The tile computation of one new shard."""
        return Tiles()
