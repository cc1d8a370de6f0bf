"""The FFT of a tile whose rows are samples and whose lanes are frames.

Numba has no FFT. With a frame in each lane, the textbook butterflies fill the vector registers.
"""

from typing import Any

import numpy as np

from spkframe.numerics.lanes import compiled, item, load, store


@compiled
def fft_tables(size: int) -> tuple[np.ndarray, np.ndarray]:
    """For each bin k, with `size` a power of two: e^(−2πik/size), and its row in the tile."""
    half = size // 2
    turns, places = np.empty((half + 1, 2), np.float32), np.zeros(half + 1, np.int64)
    turn, step = 1 + 0j, np.exp(-2j * np.pi / size)
    for k in range(half + 1):
        turns[k, 0], turns[k, 1] = turn.real, turn.imag
        turn *= step
        places[k % half] = places[k % half // 2] // 2 + k % 2 * half  # the bits, reversed
    return turns, places


@compiled
def power_spectra(tile: np.ndarray, turns: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    """out = |FFT|² of each lane. Pairs of samples are transformed in place, as complex numbers."""
    size, half = len(tile), len(tile) // 2
    for start in range(0, size, 4):
        # Depth first: all the transforms that begin here, so that the small ones stay in cache.
        reach = (start & -start or size) // 2
        while reach >= 2:
            stride = size // reach
            for pair in range(reach // 2):
                a, b = start + 2 * pair, start + 2 * pair + reach
                cos, sin = item(turns, pair * stride, 0), item(turns, pair * stride, 1)
                a_re, a_im = load(tile, a, 0), load(tile, a + 1, 0)
                b_re, b_im = load(tile, b, 0), load(tile, b + 1, 0)
                re, im = a_re - b_re, a_im - b_im
                store(tile, a, 0, a_re + b_re)
                store(tile, a + 1, 0, a_im + b_im)
                store(tile, b, 0, re * cos - im * sin)
                store(tile, b + 1, 0, re * sin + im * cos)
            reach //= 2
    # Bins k and half − k hold the spectra of the even and of the odd samples between them.
    for k in range(half // 2 + 1):
        a, b = places[k], places[half - k]
        cos, sin = item(turns, k, 0), item(turns, k, 1)
        a_re, a_im = load(tile, a, 0), load(tile, a + 1, 0)
        b_re, b_im = load(tile, b, 0), load(tile, b + 1, 0)
        even_re, even_im, odd_re, odd_im = a_re + b_re, a_im - b_im, a_im + b_im, b_re - a_re
        re, im = odd_re * cos - odd_im * sin, odd_re * sin + odd_im * cos
        store(out, k, 0, _power(even_re + re, even_im + im))
        store(out, half - k, 0, _power(even_re - re, even_im - im))


@compiled
def _power(twice_re: Any, twice_im: Any) -> Any:
    return 0.25 * (twice_re * twice_re + twice_im * twice_im)
