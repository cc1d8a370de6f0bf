"""Compiled densities and Gibbs steps of uni-gauss experts, a tile of frames at a time."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from spkframe import diagonal_gradient
from spkframe.numerics.fused import add_by_utterance, add_moments, project, read_tile, workspace
from spkframe.numerics.lanes import (
    LN2,
    WIDTH,
    above,
    at_least,
    compiled,
    exp2,
    first_lanes,
    load,
    log2,
    maximum,
    scratch,
    splat,
    sqrt,
    store,
)

_gradient = compiled(diagonal_gradient)
LOG_2PI = np.log(2 * np.pi)
GROUP = 64
"""Frames that share a row of random numbers: a whole number of tiles on any processor.

Each frame thus meets the same numbers whatever the width of the processor's vectors.
"""
_STRIDE = 0x1E3779B97F4A7C15
"""Odd, and with mixed bits: its multiples set the seeds of neighbouring streams far apart."""


@compiled
def _log_odds(parameters: np.ndarray, box: float) -> np.ndarray:
    """Coefficients of [1, x, x²] in log2 of each expert's Gaussian part over its uniform part."""
    dims, natural = parameters.shape[1] // 2, np.empty_like(parameters)
    for expert, own in enumerate(parameters):
        constant = own[0] + dims * (np.log(2 * box) - LOG_2PI / 2)
        for dim in range(1, 1 + dims):
            precision = np.exp(-own[dims + dim])
            constant -= (own[dim] ** 2 * precision + own[dims + dim]) / 2
            natural[expert, dim] = own[dim] * precision * (1 / LN2)
            natural[expert, dims + dim] = precision * (-0.5 / LN2)
        natural[expert, 0] = constant / LN2
    return natural


@compiled
def _terms(lanes: np.ndarray, dims: int, phi: np.ndarray) -> None:
    store(phi, 0, 0, load(lanes, 0, 0))
    for dim in range(1, 1 + dims):
        x = load(lanes, dim, 0)
        store(phi, dim, 0, x)
        store(phi, dims + dim, 0, x * x)


@compiled
def log_products(
    frames: np.ndarray, lengths: np.ndarray, parameters: np.ndarray, box: float
) -> np.ndarray:
    """Utterances × speakers: sums of log Π p_m(x)."""
    (speakers, experts, terms), dims, ends = parameters.shape, frames.shape[1], np.cumsum(lengths)
    natural, sums = np.empty_like(parameters), np.zeros((len(lengths), speakers))
    for speaker, own in enumerate(parameters):
        natural[speaker] = _log_odds(own, box)
        uniform = -np.log1p(np.exp(own[:, 0].astype(np.float64))).sum() - experts * dims * np.log(
            2 * box
        )
        sums[:, speaker] = lengths * uniform
    rows, lanes, phi, _ = workspace(dims, terms, natural)
    odds, scores = scratch(experts, WIDTH, natural), scratch(speakers, WIDTH, natural)
    no_bias = np.zeros(experts, natural.dtype)
    for first in range(0, len(frames), WIDTH):
        read_tile(frames[first : first + WIDTH], rows, lanes)
        _terms(lanes, dims, phi)
        for speaker in range(speakers):
            project(natural[speaker], no_bias, phi, odds, splat(odds, 0))
            # Σ log(1 + 2^a) = Σ max(a, 0) + log Π (1 + 2^−|a|), which takes few logarithms.
            score, product = splat(odds, 0), splat(odds, 1)
            for expert in range(experts):
                a = load(odds, expert, 0)
                score += maximum(a, 0)
                product *= 1 + exp2(0 - maximum(a, 0 - a))
                if expert % 64 == 63:
                    score, product = score + log2(product), splat(odds, 1)
            store(scores, speaker, 0, score + log2(product))
        add_by_utterance(scores, first, ends, sums)
    return sums


@compiled
def _posteriors(
    natural: np.ndarray, no_bias: np.ndarray, phi: np.ndarray, chances: np.ndarray
) -> None:
    """The chance that each expert's Gaussian is on."""
    project(natural, no_bias, phi, chances, splat(chances, 0))
    for expert in range(len(chances)):
        store(chances, expert, 0, 1 / (1 + exp2(0 - maximum(load(chances, expert, 0), -60))))


@compiled
def _somewhere(state: np.ndarray, noise: np.ndarray) -> int:
    """A random place in the noise with a group's row after it (Knuth's linear congruence)."""
    state[0] = state[0] * 6364136223846793005 + 1442695040888963407
    return ((state[0] >> 32) & 0xFFFFFFFF) * (noise.shape[1] - GROUP) >> 32


@compiled
def _truncated(
    mean: float, precision: float, box: float, noise: np.ndarray, state: np.ndarray
) -> float:
    """A draw from a normal within the box, by rejection; if it is wide, from uniform proposals."""
    while True:
        if precision * box**2 > 1:
            x = mean + noise[1, _somewhere(state, noise)] / np.sqrt(precision)
            if abs(x) <= box:
                return x
        else:
            x = box * (2 * noise[0, _somewhere(state, noise)] - 1)
            if noise[0, _somewhere(state, noise)] < np.exp(-precision * (x - mean) ** 2 / 2):
                return x


@compiled
def _reconstruct(
    across: np.ndarray,
    no_bias: np.ndarray,
    chances: np.ndarray,
    product: np.ndarray,
    lanes: np.ndarray,
    box: float,
    noise: np.ndarray,
    state: np.ndarray,
    offset: int,
) -> None:
    """Switch experts on by their chances, and draw from the product of their Gaussians.

    `offset` is the tile's first frame within its group. `state` holds the group's random stream,
    and room for that of one frame.
    """
    dims, own_state = len(across) // 2, state[1:]
    for expert in range(len(chances)):
        uniform = load(noise, 0, _somewhere(state, noise) + offset)
        store(chances, expert, 0, 1 - at_least(uniform, load(chances, expert, 0)))
    project(across, no_bias, chances, product, splat(product, 0))  # natural parameters add
    for dim in range(1, 1 + dims):
        deviation = 1 / sqrt(maximum(load(product, dims + dim, 0) * (-2 * LN2), 1e-12))
        mean = load(product, dim, 0) * LN2 * deviation * deviation
        x: Any = mean + deviation * load(noise, 1, _somewhere(state, noise) + offset)
        store(lanes, dim, 0, x)
        outside = above(x * x, box * box)
        while outside:
            lane = trailing_zeros(outside)
            outside &= outside - np.uint64(1)
            precision = max(product[dims + dim, lane] * (-2 * LN2), 1e-12)
            own_state[0] = state[0] ^ (offset + np.int64(lane) + 1) * _STRIDE
            lanes[dim, lane] = _truncated(
                product[dim, lane] * LN2 / precision, precision, box, noise, own_state
            )


@compiled
def contrast(
    batch: np.ndarray,
    parameters: np.ndarray,
    box: float,
    steps: int,
    noise: np.ndarray,
    seeds: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Fill in each speaker's CD gradient, and leave the reconstructions in the batch."""
    (_, size, dims), (_, experts, terms) = batch.shape, parameters.shape
    rows, lanes, phi, phi_rows = workspace(dims, terms, batch)
    chances, product = scratch(experts, WIDTH, batch), scratch(terms, WIDTH, batch)
    data, fantasy = scratch(experts, len(phi), batch), scratch(experts, len(phi), batch)
    no_bias, working = np.zeros(max(experts, terms), batch.dtype), scratch(experts, WIDTH, batch)
    state = np.zeros(2, np.int64)
    for speaker, own in enumerate(parameters):
        natural = _log_odds(own, box)
        across = natural.T.copy()
        data.fill(0)
        fantasy.fill(0)
        for first in range(0, size, WIDTH):
            frames, present = (
                batch[speaker, first : first + WIDTH],
                first_lanes(batch, size - first),
            )
            read_tile(frames, rows, lanes)
            group, offset = divmod(first, GROUP)
            state[0] = seeds[speaker] ^ group * _STRIDE
            for step in range(steps + 1):
                _terms(lanes, dims, phi)
                _posteriors(natural, no_bias, phi, chances)
                if step in (0, steps):
                    for expert in range(experts):
                        store(working, expert, 0, load(chances, expert, 0))
                    add_moments(working, present, phi, phi_rows, terms, fantasy if step else data)
                if step < steps:
                    _reconstruct(
                        across, no_bias, chances, product, lanes, box, noise, state, offset
                    )
            for lane in range(len(frames)):
                for dim in range(dims):
                    frames[lane, dim] = lanes[1 + dim, lane]
        for expert in range(experts):
            out, count = gradient[speaker, expert], (data[expert, 0] - fantasy[expert, 0]) / size
            out[0] = count
            for dim in range(1, 1 + dims):
                linear = (data[expert, dim] - fantasy[expert, dim]) / size
                square = (data[expert, dims + dim] - fantasy[expert, dims + dim]) / size
                variance = (-0.5 / LN2) / natural[expert, dims + dim]
                out[dim], out[dims + dim] = _gradient(
                    count, linear, square, own[expert, dim], variance
                )
