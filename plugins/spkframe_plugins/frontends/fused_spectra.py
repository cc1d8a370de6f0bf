"""`Analyser`, compiled. A tile has one row for each sample or bin and one lane for each frame."""

import numpy as np

from spkframe.numerics.fourier import fft_tables, power_spectra
from spkframe.numerics.fused import padded
from spkframe.numerics.lanes import (
    BLOCK,
    WIDTH,
    compiled,
    inlined,
    item,
    load,
    scratch,
    splat,
    sqrt,
    store,
    transpose,
)
from spkframe_plugins.frontends.measures import (
    CROSSINGS,
    DIFFERENCE,
    ENERGY,
    FILTERED,
    OFFSET,
    sample_terms,
)

_sample_terms = inlined(sample_terms)


@compiled
def analyse(
    run: np.ndarray,
    hop: int,
    pre_emphasis: float,
    window: np.ndarray,
    filters: np.ndarray,
    spans: np.ndarray,
    on_power: int,
) -> np.ndarray:
    size, bins = len(window), filters.shape[1]
    count, fft_size = (len(run) - size) // hop + 1, 2 * (bins - 1)
    out = np.empty((FILTERED + len(filters), padded(count, WIDTH)), np.float32)
    samples = np.zeros(WIDTH * hop + size + BLOCK, np.float32)
    frames = np.lib.stride_tricks.as_strided(samples, (WIDTH, size), (4 * hop, 4))
    tile, spectra = scratch(fft_size, WIDTH, out), scratch(bins, WIDTH, out)
    turns, places = fft_tables(fft_size)
    for first in range(0, count, WIDTH):
        stretch = run[first * hop :]
        for at in range(min(len(stretch), len(samples))):
            samples[at] = stretch[at]
        for frame in range(0, WIDTH, BLOCK):
            for sample in range(0, size, BLOCK):
                transpose(frames, tile, frame, sample)
        _measure_and_window(tile, pre_emphasis, window, out, first)
        power_spectra(tile, turns, places, spectra)
        for row in range(len(filters)):
            if row == on_power:
                for at in range(bins):
                    store(spectra, at, 0, sqrt(load(spectra, at, 0)))
            output = splat(out, 0)
            for at in range(spans[row, 0], spans[row, 1]):
                output += item(filters, row, at) * load(spectra, at, 0)
            store(out, FILTERED + row, first, output)
    return out[:, :count]


@compiled
def _measure_and_window(
    tile: np.ndarray, pre_emphasis: float, window: np.ndarray, out: np.ndarray, first: int
) -> None:
    size, zero = len(window), splat(tile, 0)
    # Summing differences from the first sample makes the mean of a constant exact.
    opening, excess = load(tile, 0, 0), zero
    for at in range(size):
        excess += load(tile, at, 0) - opening
    offset = opening + excess / size
    before, energy, difference, crossings = opening - offset, zero, zero, zero
    for at in range(size):
        sample = load(tile, at, 0) - offset
        emphasised, square, step, crossed = _sample_terms(sample, before, pre_emphasis)
        store(tile, at, 0, emphasised * window[at])
        energy, difference, crossings = energy + square, difference + step, crossings + crossed
        before = sample
    for at in range(size, len(tile)):
        store(tile, at, 0, zero)
    store(out, OFFSET, first, offset)
    store(out, ENERGY, first, energy / size)
    store(out, DIFFERENCE, first, difference / size)
    store(out, CROSSINGS, first, crossings / size)
