"""GEM's E-step: every kernel's density at every frame is kept, and only changed ones recomputed."""

from concurrent.futures import Future
from functools import partial
from typing import Protocol

import numpy as np

from spkframe.base.errors import require
from spkframe.base.threads import cores, in_background
from spkframe.features.frames import Frames
from spkframe.features.shard import speaker_runs
from spkframe.numerics import sweeps
from spkframe.numerics.lanes import LN2, WIDTH
from spkframe.numerics.statistics import Statistics, split_block
from spkframe.numerics.tiles import Bank, precision_for
from spkframe.numerics.work_sharing import new_counters

BUDGET = 4 << 30
"""Most bytes of frames and densities to keep."""
PACKED_FROM = 1 << 21
"""This many densities outgrow the processor's cache, and are enough for rounding to average out."""
RUN = 32 * WIDTH
"""Frames whose sums stay in working precision."""


class Layout(Protocol):
    """What the cache reads of a `Mixture`."""

    @property
    def shared(self) -> int: ...
    @property
    def places(self) -> int: ...
    @property
    def natural(self) -> np.ndarray: ...
    @property
    def bank(self) -> Bank: ...
    @property
    def training_weights(self) -> np.ndarray: ...
    def rows(self, block: range) -> np.ndarray: ...


def refuse_past_budget(frames: Frames, places: int, precision: type = np.float32) -> None:
    """Raises if the densities of this many kernels for each speaker would not fit in BUDGET."""
    layouts = _layouts(frames, places, precision)
    needed = frames.count * sum(rows * np.dtype(kind).itemsize for rows, kind in layouts)
    require(
        needed <= BUDGET,
        f"algo=gem would keep {needed / 2**30:.1f} GiB of densities, and its limit is "
        f"{BUDGET >> 30} GiB; use algo=em",
    )


def _layouts(frames: Frames, places: int, precision: type) -> list[tuple[int, type]]:
    """How many numbers are kept for each frame, and of what type: its own, then its densities."""
    is_packed = precision is np.float32 and frames.count * places >= PACKED_FROM
    return [(1 + frames.dims, precision), (places, np.uint16 if is_packed else precision)]


class DensityCache:
    def __init__(self, frames: Frames) -> None:
        runs = [
            (first, min(first + RUN, stop), speaker)
            for start, stop, speaker in speaker_runs(frames.lengths, frames.speakers).tolist()
            for first in range(start, stop, RUN)
        ]
        tiles = np.array([-(-(stop - start) // WIDTH) for start, stop, _ in runs])
        self.frames, self.tiles, self.widest = frames, tiles.sum(), 0
        self.seats = min(cores(), len(runs))
        self.runs = np.column_stack([runs, np.cumsum(tiles) - tiles])

    def _lay_out(self, model: Layout, widest: int) -> None:
        """The arrays of the sweep. They are changed in place, as helpers hold on to them."""
        frames, terms, precision = self.frames, model.bank.terms, model.bank.precision
        refuse_past_budget(frames, model.places, precision)
        layouts = _layouts(frames, model.places, precision)
        tiles, densities = (_aligned(self.tiles * rows, kind) for rows, kind in layouts)
        sweeps.fill(frames.gather().values, self.runs, tiles)
        self.natural: np.ndarray = np.empty(model.bank.natural.shape, precision)
        self.weights: np.ndarray = np.empty(model.training_weights.shape, precision)
        self.places = np.zeros(4, np.int64)
        sums = np.zeros((len(self.runs), 1 + model.places + widest * len(terms)))
        shared = self.natural[: model.shared]
        private = self.natural[model.shared :].reshape(len(model.training_weights), -1, len(terms))
        inputs = self.runs, terms, shared, private, self.weights, self.places
        self.sweep = partial(
            sweeps.sweep, tiles, densities, *inputs, sums, new_counters(self.seats)
        )
        self.stale, self.widest, self.helpers = range(model.places), widest, dict[int, Future]()

    def __call__(self, model: Layout, block: range) -> Statistics:
        """All the counts, and the block's moments. Only the last call's block may have changed."""
        if len(block) > self.widest:
            self._lay_out(model, len(block))
        rows = model.rows(self.stale)
        natural = model.natural[rows]
        if self.natural.dtype == np.float32 and precision_for(natural) is np.float64:
            self._lay_out(model, self.widest)
            return self(model, block)
        self.natural[rows], self.weights[:] = natural / LN2, model.training_weights
        self.places[:] = self.stale.start, self.stale.stop, block.start, block.stop
        for seat in range(1, self.seats):
            if seat not in self.helpers or self.helpers[seat].done():
                self.helpers[seat] = in_background(self.sweep, seat)
        sums, self.stale = self.sweep(0), block
        counts = sums[:, 1 : 1 + model.places]
        moments = sums[:, 1 + model.places :].reshape(len(sums), self.widest, -1)[:, : len(block)]
        common = split_block(block, model.shared)[0]
        split = common.stop - common.start
        pooled = moments[:, :split].sum(0)
        return Statistics(
            sums[:, 0].sum(), np.arange(len(sums)), counts, pooled, moments[:, split:]
        )


def _aligned(rows: int, kind: type) -> np.ndarray:
    """Rows of lanes that start on a cache line. Unlike Numba, NumPy asks for huge pages."""
    memory: np.ndarray = np.zeros((rows + 2) * WIDTH, kind)
    start = -memory.ctypes.data % 64 // memory.itemsize
    return memory[start : start + rows * WIDTH].reshape(rows, WIDTH)
