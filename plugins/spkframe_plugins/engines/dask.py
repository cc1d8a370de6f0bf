"""Shards that stay on the workers of a Dask cluster."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, ClassVar

from spkframe import Engine, SpkframeError, cores, require


@dataclass
class Dask(Engine):
    """At a scheduler's `address`, or else on `workers` new processes that listen on loopback."""

    requires: ClassVar[set[str]] = {"shards"}

    address: str | None = None
    workers: int = 2

    def __post_init__(self) -> None:
        require(self.workers >= 1, "engine.workers must be 1 or more")

    @contextmanager
    def running(self) -> Iterator[None]:
        require(find_spec("distributed"), "engine=dask needs Dask; install spkframe's dask extra")
        from distributed import Client, LocalCluster

        with ExitStack() as stack:
            cluster = self.address or stack.enter_context(
                LocalCluster(
                    n_workers=self.workers,
                    threads_per_worker=max(1, cores() // self.workers),
                    host="127.0.0.1",
                    dashboard_address=None,
                    scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                    silence_logs=logging.ERROR,
                )
            )
            try:
                stack.enter_context(Client(cluster, timeout=15))
            except (OSError, ValueError) as error:
                raise SpkframeError(
                    f"no Dask scheduler answers at {self.address}; check engine.address"
                ) from error
            yield

    def place(self, function: Callable[..., Any], *items: Any) -> list[Any]:
        """The scheduler remembers how each result was made, and remakes what a lost worker held."""
        from distributed import get_client

        return get_client().map(function, *map(list, items), pure=False, key="spkframe")

    def map(self, function: Callable[..., Any], *items: Any) -> Iterator[Any]:
        from distributed import get_client

        return iter(get_client().gather(self.place(function, *items)))
