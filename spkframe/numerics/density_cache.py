"""GEM's E-step: every kernel's density at every frame is kept, and only changed ones recomputed."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from spkframe.engine import cores, threaded
from spkframe.errors import require
from spkframe.frames import Frames
from spkframe.numerics.fused import NEGLIGIBLE, expand, exponentiate, padded, project, read_tile
from spkframe.numerics.lanes import (
    BLOCK,
    LN2,
    WIDTH,
    above,
    at_least,
    compiled,
    exp2,
    first_lanes,
    inlined,
    item,
    load,
    log2,
    scratch,
    splat,
    store,
    total,
)
from spkframe.numerics.statistics import Statistics, split_block
from spkframe.numerics.tiles import precision_for
from spkframe.shard import speaker_runs

if TYPE_CHECKING:
    from spkframe.numerics.mixture import Mixture

BUDGET = 4 << 30
"""Bytes."""
RUN = 32 * WIDTH
"""Frames whose sums stay in working precision."""
HIGHEST, LOWEST = 50, 2.0**-30
"""A tile is recomputed, with new offsets, once a log-density or a mixture density passes these."""


class DensityCache:
    def __init__(self, frames: Frames, model: Mixture) -> None:
        self.frames, self.terms = frames, model.bank.terms
        self._lay_out(model)

    def _lay_out(self, model: Mixture) -> None:
        frames, precision = self.frames, model.bank.precision
        runs = [
            (first, min(first + RUN, stop), speaker)
            for start, stop, speaker in speaker_runs(frames.lengths, frames.speakers).tolist()
            for first in range(start, stop, RUN)
        ]
        tiles = np.array([-(-(stop - start) // WIDTH) for start, stop, _ in runs])
        self.runs = np.column_stack([runs, np.cumsum(tiles) - tiles])
        self.runs = self.runs[np.argsort(self.runs[:, 2], kind="stable")]
        self.speakers, self.first_runs = np.unique(self.runs[:, 2], return_index=True)
        height = 2 + frames.dims + model.places  # rows: 1, x, the offset, the densities
        needed = tiles.sum() * height * WIDTH * np.dtype(precision).itemsize
        require(
            needed <= BUDGET,
            f"algo=gem would keep {needed / 2**30:.1f} GiB of densities, and its limit is "
            f"{BUDGET >> 30} GiB; use algo=em",
        )
        cache = scratch(tiles.sum() * height, WIDTH, np.empty(0, precision))
        self.cache = cache.reshape(-1, height, WIDTH)
        _fill(frames.gather().values, self.runs, self.cache)
        self.natural: np.ndarray = np.empty(model.bank.natural.shape, precision)
        self.stale = range(model.places)
        shares = np.cumsum(tiles).searchsorted(np.arange(1, cores()) * tiles.sum() / cores())
        self.parts = [slice(*pair) for pair in pairwise([0, *shares, len(runs)])]

    def __call__(self, model: Mixture, block: range) -> Statistics:
        """All the counts, and the block's moments. Only the last call's block may have changed."""
        rows = model.rows(self.stale)
        natural = model.kernels[rows].natural
        if self.cache.dtype == np.float32 and precision_for(natural) is np.float64:
            self._lay_out(model)
            return self(model, block)
        self.natural[rows] = natural / LN2
        shared = self.natural[: model.shared]
        private = self.natural[model.shared :].reshape(len(model.weights), -1, len(self.terms))
        weights = model.training_weights.astype(shared.dtype)
        sums = np.zeros((len(self.runs), 1 + model.places + len(block) * len(self.terms)))
        places = (self.stale.start, self.stale.stop, block.start, block.stop)

        def sweep(part: slice) -> None:
            runs = self.runs[part]
            _sweep(self.cache, runs, self.terms, shared, private, weights, *places, sums[part])

        list(threaded(sweep, self.parts))
        self.stale = block
        sums = np.add.reduceat(sums, self.first_runs)
        counts = sums[:, 1 : 1 + model.places]
        moments = sums[:, 1 + model.places :].reshape(len(sums), len(block), -1)
        common = split_block(block, model.shared)[0]
        split = common.stop - common.start
        pooled = moments[:, :split].sum(0)
        return Statistics(sums[:, 0].sum(), self.speakers, counts, pooled, moments[:, split:])


@compiled
def _fill(frames: np.ndarray, runs: np.ndarray, cache: np.ndarray) -> None:
    dims = frames.shape[1]
    rows, lanes = scratch(WIDTH, dims, cache), scratch(1 + padded(dims, BLOCK), WIDTH, cache)
    lanes[0] = 1
    for start, stop, _, first_tile in runs:
        for index, first in enumerate(range(start, stop, WIDTH)):
            read_tile(frames[first : min(first + WIDTH, stop)], rows, lanes)
            for row in range(1 + dims):
                store(cache[first_tile + index], row, 0, load(lanes, row, 0))


@inlined
def _add(sums: np.ndarray, row: int, lanes: Any) -> None:
    store(sums, row, 0, load(sums, row, 0) + lanes)


@compiled
def _mix(weights: np.ndarray, speaker: int, densities: np.ndarray) -> Any:
    density = splat(densities, 0)
    for place in range(len(densities)):
        density += item(weights, speaker, place) * load(densities, place, 0)
    return density


@compiled
def _sweep(
    cache: np.ndarray,
    runs: np.ndarray,
    terms: np.ndarray,
    shared: np.ndarray,
    private: np.ndarray,
    weights: np.ndarray,
    stale_start: int,
    stale_stop: int,
    block_start: int,
    block_stop: int,
    sums: np.ndarray,
) -> None:
    """One pass: refresh the stale densities, then sum each run's likelihood, counts and moments."""
    split, places = len(shared), weights.shape[1]
    offset_row = cache.shape[1] - places - 1
    phi, partial = scratch(len(terms), WIDTH, cache), scratch(sums.shape[1], WIDTH, cache)
    no_bias, lowest = np.zeros(places, cache.dtype), splat(cache, -np.inf)
    for run, (start, stop, speaker, first_tile) in enumerate(runs):
        own = private[speaker]
        for index, first in enumerate(range(start, stop, WIDTH)):
            tile = cache[first_tile + index]
            densities, offset = tile[offset_row + 1 :], load(tile, offset_row, 0)
            expand(tile, terms, phi)
            unsafe = stale_stop - stale_start == places
            for place in range(stale_start, stale_start if unsafe else stale_stop):
                natural, row = (shared, place) if place < split else (own, place - split)
                logs = 0 - offset
                for term in range(len(terms)):
                    logs += item(natural, row, term) * load(phi, term, 0)
                unsafe |= above(logs, HIGHEST) != 0
                store(densities, place, 0, exp2(logs))
            density = _mix(weights, speaker, densities)
            if unsafe or above(LOWEST, density):
                offset = project(shared, no_bias, phi, densities, lowest)
                offset = project(own, no_bias, phi, densities[split:], offset)
                exponentiate(densities, offset, False)
                store(tile, offset_row, 0, offset)
                density = _mix(weights, speaker, densities)

            present = first_lanes(tile, stop - first)
            scale = present / density
            sums[run, 0] += LN2 * total(present * (offset + log2(density)))
            for place in range(places):
                _add(partial, 1 + place, scale * load(densities, place, 0))
            row = 1 + places
            for place in range(block_start, block_stop):
                share = item(weights, speaker, place) * scale * load(densities, place, 0)
                if above(share, NEGLIGIBLE):
                    share *= at_least(share, NEGLIGIBLE)
                    for term in range(len(terms)):
                        _add(partial, row + term, share * load(phi, term, 0))
                row += len(terms)
        for row in range(1, len(partial)):
            sums[run, row] = total(load(partial, row, 0))
            store(partial, row, 0, splat(partial, 0))
        for place in range(places):
            sums[run, 1 + place] *= weights[speaker, place]
