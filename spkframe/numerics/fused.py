"""The compiled E-step and scoring, a tile of frames at a time.

A tile has one row for each term or kernel and one lane for each frame. It stays in cache from the
frames to the moments, and nothing of size frames × kernels exists. Logarithms are in base 2.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from spkframe.numerics.lanes import (
    BLOCK,
    LN2,
    SPAN,
    WIDTH,
    above,
    at_least,
    compiled,
    exp2,
    first_lanes,
    item,
    load,
    load_span,
    log2,
    maximum,
    scratch,
    splat,
    store,
    total,
    transpose,
)

NEGLIGIBLE = 1e-6
"""Responsibilities below this add nothing to the moments. With many kernels, most are."""
FLUSH = 1024
"""Frames whose moments are summed in working precision before they join the float64 totals."""


@compiled
def padded(count: int, multiple: int) -> int:
    """`count`, rounded up to a multiple."""
    return -(-count // multiple) * multiple


@compiled
def workspace(dims: int, terms: int, like: np.ndarray) -> tuple:
    """Room for a tile: its frames as rows, [1, x] as lanes, its terms as lanes and as rows."""
    lanes = scratch(1 + padded(dims, BLOCK), WIDTH, like)
    lanes[0] = 1
    across = padded(terms, SPAN)
    rows = scratch(WIDTH, dims, like)
    return rows, lanes, scratch(across, WIDTH, like), scratch(WIDTH, across, like)


@compiled
def read_tile(frames: np.ndarray, rows: np.ndarray, lanes: np.ndarray) -> None:
    """Turn up to WIDTH frames into lanes[1:]. Lanes past the last frame keep older values."""
    source, target = frames.reshape(-1), rows.reshape(-1)
    for at in range(len(source)):
        target[at] = source[at]
    below = lanes[1:]
    for frame in range(0, WIDTH, BLOCK):
        for dim in range(0, frames.shape[1], BLOCK):
            transpose(rows, below, frame, dim)


@compiled
def expand(lanes: np.ndarray, terms: np.ndarray, phi: np.ndarray) -> None:
    """Fill `phi`, terms × lanes, with each term's product of two entries of [1, x]."""
    for term in range(len(terms)):
        left, right = item(terms, term, 0), item(terms, term, 1)
        store(phi, term, 0, load(lanes, left, 0) * load(lanes, right, 0))


@compiled
def project(
    natural: np.ndarray, bias: np.ndarray, phi: np.ndarray, out: np.ndarray, top: Any
) -> Any:
    """out = bias + natural @ phi, four rows at a time. Returns the maximum of it and `top`."""
    last = len(natural) - 1
    for a in range(0, len(natural), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        row_a, row_b = splat(out, bias[a]), splat(out, bias[b])
        row_c, row_d = splat(out, bias[c]), splat(out, bias[d])
        for term in range(natural.shape[1]):
            values = load(phi, term, 0)
            row_a += item(natural, a, term) * values
            row_b += item(natural, b, term) * values
            row_c += item(natural, c, term) * values
            row_d += item(natural, d, term) * values
        store(out, a, 0, row_a)
        store(out, b, 0, row_b)
        store(out, c, 0, row_c)
        store(out, d, 0, row_d)
        top = maximum(maximum(top, maximum(row_a, row_b)), maximum(row_c, row_d))
    return top


@compiled
def exponentiate(tile: np.ndarray, top: Any, hard: bool) -> Any:
    """Replace log-densities by densities relative to `top`, and return their sum."""
    density = splat(tile, 0)
    for kernel in range(len(tile)):
        logs = load(tile, kernel, 0)
        relative = at_least(logs, top) if hard else exp2(logs - top)
        store(tile, kernel, 0, relative)
        density += relative
    return density


@compiled
def add_moments(
    tile: np.ndarray, scale: Any, phi: np.ndarray, rows: np.ndarray, terms: int, moments: np.ndarray
) -> None:
    """moments += (tile × scale) @ phi.T, visiting only the frames that matter to each kernel."""
    for term in range(0, terms, BLOCK):
        for frame in range(0, WIDTH, BLOCK):
            transpose(phi, rows, term, frame)
    for kernel in range(len(tile)):
        store(tile, kernel, 0, load(tile, kernel, 0) * scale)
    for term in range(0, terms, SPAN):
        for kernel in range(len(tile)):
            frames = above(load(tile, kernel, 0), NEGLIGIBLE)
            if frames:
                row = load_span(moments, kernel, term)
                while frames:
                    frame = trailing_zeros(frames)
                    frames &= frames - np.uint64(1)
                    row += item(tile, kernel, frame) * load_span(rows, frame, term)
                store(moments, kernel, term, row)


@compiled
def drain(partial: np.ndarray, totals: np.ndarray) -> None:
    """Add the partial moments, kernels × terms, to the float64 totals, and zero them."""
    for kernel in range(len(totals)):
        source, target = partial[kernel], totals[kernel]
        for term in range(len(target)):
            target[term] += source[term]
            source[term] = 0


@compiled
def accumulate(
    frames: np.ndarray,
    runs: np.ndarray,
    frame_weights: np.ndarray,
    terms: np.ndarray,
    shared: np.ndarray,
    private: np.ndarray,
    log_weights: np.ndarray,
    hard: bool,
) -> tuple:
    """The E-step of runs of frames: the fields of `Sums`, as `Tiles.accumulate` describes."""
    split, kernels = len(shared), log_weights.shape[1]
    slots = runs[:, 3].max() + 1
    log_likelihoods = np.zeros(slots)
    counts = np.zeros((slots, kernels))
    shared_moments = np.zeros((split, len(terms)))
    private_moments = np.zeros((slots, kernels - split, len(terms)))

    rows, lanes, phi, phi_rows = workspace(frames.shape[1], len(terms), shared)
    tile, partial = scratch(kernels, WIDTH, shared), scratch(kernels, len(phi), shared)
    present, lowest = scratch(1, WIDTH, shared), splat(shared, -np.inf)
    seen = 0
    for start, stop, mixture, slot in runs:
        own, bias = private[mixture], log_weights[mixture]
        for stretch in range(start, stop, FLUSH):
            for first in range(stretch, min(stretch + FLUSH, stop), WIDTH):
                size = min(WIDTH, stop - first)
                store(present, 0, 0, first_lanes(present, size))
                if len(frame_weights):
                    for lane in range(size):
                        present[0, lane] = frame_weights[seen + lane]
                seen += size
                read_tile(frames[first : first + size], rows, lanes)
                expand(lanes, terms, phi)
                top = project(shared, bias, phi, tile, lowest)
                top = project(own, bias[split:], phi, tile[split:], top)
                density = exponentiate(tile, top, hard)
                weight = load(present, 0, 0)
                log_likelihoods[slot] += LN2 * total(
                    weight * (top if hard else top + log2(density))
                )
                add_moments(tile, weight / density, phi, phi_rows, len(terms), partial)
            for kernel in range(kernels):
                counts[slot, kernel] += partial[kernel, 0]
            drain(partial, shared_moments)
            drain(partial[split:], private_moments[slot])
    return log_likelihoods, counts, shared_moments, private_moments


@compiled
def add_by_utterance(scores: np.ndarray, first: int, ends: np.ndarray, sums: np.ndarray) -> None:
    """Add a tile of base-2 scores, from frame `first` on, to the sums of the utterances in it."""
    utterance, lane = np.searchsorted(ends, first + 1), 0
    while lane < WIDTH and utterance < len(ends):
        stop = min(ends[utterance] - first, WIDTH)
        inside = first_lanes(scores, stop) - first_lanes(scores, lane)
        for mixture in range(len(scores)):
            sums[utterance, mixture] += LN2 * total(inside * load(scores, mixture, 0))
        utterance, lane = utterance + 1, stop


@compiled
def score(
    frames: np.ndarray,
    ends: np.ndarray,
    terms: np.ndarray,
    shared: np.ndarray,
    private: np.ndarray,
    log_weights: np.ndarray,
    shared_weights: np.ndarray,
    hard: bool,
) -> np.ndarray:
    """Utterances × mixtures: summed log-likelihoods. Utterance n stops before frame ends[n]."""
    split, mixtures = len(shared), len(log_weights)
    sums = np.zeros((len(ends), mixtures))
    rows, lanes, phi, _ = workspace(frames.shape[1], len(terms), shared)
    common, own = scratch(split, WIDTH, shared), scratch(private.shape[1], WIDTH, shared)
    scores, lowest = scratch(mixtures, WIDTH, shared), splat(shared, -np.inf)
    no_bias = np.zeros(max(split, mixtures), shared.dtype)
    for first in range(0, len(frames), WIDTH):
        read_tile(frames[first : first + WIDTH], rows, lanes)
        expand(lanes, terms, phi)
        # Shared kernels are evaluated once; all the mixtures' shares of them are one product.
        common_top = project(shared, no_bias, phi, common, lowest)
        exponentiate(common, common_top, False)
        project(shared_weights, no_bias, common, scores, lowest)
        for mixture in range(mixtures):
            top = project(private[mixture], log_weights[mixture, split:], phi, own, common_top)
            if not hard:
                density = load(scores, mixture, 0) * exp2(common_top - top)
                top += log2(density + exponentiate(own, top, False))
            store(scores, mixture, 0, top)
        add_by_utterance(scores, first, ends, sums)
    return sums
