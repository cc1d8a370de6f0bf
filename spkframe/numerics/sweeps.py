"""The compiled pass over GEM's cached densities.

`tiles` has, for each tile, a row of offsets and then a row for each dimension of its frames.
`densities` has a row for each kernel: 2^(log-density − offset), divided by UNIT.
"""

from typing import Any

import numpy as np

from spkframe.numerics.fused import NEGLIGIBLE, expand, project, read_tile
from spkframe.numerics.lanes import (
    BLOCK,
    LN2,
    WIDTH,
    above,
    add_products,
    at_least,
    compiled,
    exp2,
    first_lanes,
    inlined,
    item,
    load,
    load_block,
    log2,
    prefetch,
    rint,
    scratch,
    splat,
    store,
    total,
)
from spkframe.numerics.packing import read_row, write_row
from spkframe.numerics.work_sharing import advance, begin

UNIT = 2.0**65
"""The divisor that brings a density into the range that can be packed."""
PREFETCHED_ROWS = 4096 // WIDTH
"""Rows of densities that are asked of memory before they are needed."""
HEADROOM = 8
"""A frame's offset starts this far above its largest log-density."""
HIGHEST, LOWEST = 1.9, 2.0**-40
"""A tile is recomputed, with new offsets, once a log-density or a mixture density passes these."""


@compiled
def fill(frames: np.ndarray, runs: np.ndarray, tiles: np.ndarray) -> None:
    """Copy runs of frames into tiles. A run is (start, stop, speaker, its first tile)."""
    height = 1 + frames.shape[1]
    rows, lanes = scratch(WIDTH, height - 1, tiles), scratch(height + BLOCK, WIDTH, tiles)
    for start, stop, _, first_tile in runs:
        for index, first in enumerate(range(start, stop, WIDTH)):
            read_tile(frames[first : min(first + WIDTH, stop)], rows, lanes)
            for row in range(1, height):
                store(tiles, (first_tile + index) * height + row, 0, load(lanes, row, 0))


@compiled
def sweep(
    tiles: np.ndarray,
    densities: np.ndarray,
    runs: np.ndarray,
    terms: np.ndarray,
    shared: np.ndarray,
    private: np.ndarray,
    weights: np.ndarray,
    places: np.ndarray,
    sums: np.ndarray,
    counters: np.ndarray,
    seat: int,
) -> np.ndarray:
    """Refresh the stale densities. Seat 0 of the counters returns each speaker's row of sums.

    `places` has the start and stop of the stale kernels, then those of the block. A row of sums has
    the likelihood, every count, and the block's moments; `sums` is room for each run's.
    """
    kernels, zero = weights.shape[1], splat(tiles, 0)
    height = len(tiles) // (len(densities) // kernels)
    phi, logs = scratch(len(terms), WIDTH, tiles), scratch(kernels, WIDTH, tiles)
    partial, scaled = scratch(sums.shape[1], BLOCK, tiles), scratch(1, kernels, tiles)
    run = begin(counters, len(runs), seat)
    while run >= 0:
        (start, stop, speaker, tile), (stale, stale_end, block, block_end) = runs[run], places
        own, scale, before = private[speaker], zero, tile * kernels
        for place in range(kernels):
            scaled[0, place] = UNIT * weights[speaker, place]
        for first in range(start, stop, WIDTH):
            top, at, tile = tile * height, tile * kernels, tile + 1
            unsafe = stale_end - stale == kernels
            for place in range(stale, stale if unsafe else stale_end):
                natural, row = (
                    (shared, place) if place < len(shared) else (own, place - len(shared))
                )
                fresh = _relative_log(tiles, top, height, terms, natural, row)
                unsafe |= above(fresh, HIGHEST) != 0
                if not unsafe:
                    write_row(densities, at + place, exp2(fresh) * (1 / UNIT))

            density = zero
            for place in range(kernels):
                prefetch(densities, at + place + PREFETCHED_ROWS)
                density += item(scaled, 0, place) * read_row(densities, at + place)
                # Counting the tile before this one fills the wait for memory.
                add_products(partial, 1 + place, scale, read_row(densities, before + place))
            if unsafe or above(LOWEST, density):
                _rebase(tiles[top : top + height], terms, shared, own, phi, logs)
                density = zero
                for place in range(kernels):
                    write_row(densities, at + place, exp2(load(logs, place, 0)) * (1 / UNIT))
                    density += item(scaled, 0, place) * read_row(densities, at + place)

            present = first_lanes(tiles, stop - first)
            scale, before = present / density, at
            add_products(partial, 0, present, load(tiles, top, 0) + log2(density))
            for place in range(block, block_end):
                responsibility = item(scaled, 0, place) * (scale * read_row(densities, at + place))
                row = 1 + kernels + (place - block) * len(terms)
                _add_moments(tiles, top, height, terms, responsibility, partial, row)
        for place in range(kernels):
            add_products(partial, 1 + place, scale, read_row(densities, before + place))
        _drain(partial, scaled[0], sums[run])
        run = advance(counters, len(runs), seat)

    by_speaker = np.zeros((len(weights), sums.shape[1]))
    for run in range(0 if seat else len(runs)):
        for column in range(sums.shape[1]):
            by_speaker[runs[run, 2], column] += sums[run, column]
    return by_speaker


@inlined
def _product(tiles: np.ndarray, top: int, terms: np.ndarray, term: int) -> Any:
    return load(tiles, top + item(terms, term, 0), 0) * load(tiles, top + item(terms, term, 1), 0)


@inlined
def _relative_log(
    tiles: np.ndarray, top: int, height: int, terms: np.ndarray, natural: np.ndarray, kernel: int
) -> Any:
    """One kernel's log-densities at the tile that begins at row `top`, less the offsets."""
    linear, rest = item(natural, kernel, 0) - load(tiles, top, 0), splat(tiles, 0)
    for term in range(1, height):
        linear += item(natural, kernel, term) * load(tiles, top + term, 0)
    for term in range(height, len(terms)):
        prefetch(tiles, top + min(term + 1, 2 * height))  # the next tile
        rest += item(natural, kernel, term) * _product(tiles, top, terms, term)
    return linear + rest


@inlined
def _add_moments(
    tiles: np.ndarray,
    top: int,
    height: int,
    terms: np.ndarray,
    responsibility: Any,
    partial: np.ndarray,
    row: int,
) -> None:
    """Add one kernel's moments at a tile, from its responsibilities, to `partial[row:]`."""
    if above(responsibility, NEGLIGIBLE):
        kept = at_least(responsibility, NEGLIGIBLE)
        add_products(partial, row, responsibility, kept)
        for term in range(1, height):
            add_products(partial, row + term, responsibility * kept, load(tiles, top + term, 0))
        for term in range(height, len(terms)):
            add_products(
                partial, row + term, responsibility * kept, _product(tiles, top, terms, term)
            )


@compiled
def _rebase(
    tile: np.ndarray,
    terms: np.ndarray,
    shared: np.ndarray,
    own: np.ndarray,
    phi: np.ndarray,
    logs: np.ndarray,
) -> None:
    """Give the tile new offsets, and put every kernel's log-densities, less those, in `logs`."""
    store(tile, 0, 0, splat(tile, 1))
    expand(tile, terms, phi)
    no_bias = np.zeros(len(logs), logs.dtype)
    largest = project(shared, no_bias, phi, logs, splat(tile, -np.inf))
    largest = project(own, no_bias, phi, logs[len(shared) :], largest)
    # Unrounded, it would give every frame the same largest density, and the same packing error.
    offset = rint(largest) + HEADROOM
    store(tile, 0, 0, offset)
    for kernel in range(len(logs)):
        store(logs, kernel, 0, load(logs, kernel, 0) - offset)


@compiled
def _drain(partial: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    """Fold a run's partial lanes into its row of sums, in natural units, and zero them."""
    for row in range(len(partial)):
        sums[row] = total(load_block(partial, row, 0))
    partial[:] = 0
    sums[0] *= LN2
    for place in range(len(weights)):
        sums[1 + place] *= weights[place]
