"""The M-step of mixture weights."""

import numpy as np


def floored_weights(counts: np.ndarray, floor: float, total: float = 1.0) -> np.ndarray:
    """The likeliest rows that sum to `total` with nothing below `floor`.

    This is Eq. 82 of Li, Gong and Haton 1995, corrected so that it sums to one.
    """
    counts = counts + 1e-200  # a row of zeros becomes uniform
    weights = counts * (total / counts.sum(-1, keepdims=True))
    free, before = weights >= floor, counts.size
    while (remaining := np.count_nonzero(free)) < before:
        remainder = total - floor * (counts.shape[-1] - free.sum(-1))
        weights = counts * (remainder / (np.vecdot(counts, free) + 1e-250))[..., None]
        free, before = free & (weights >= floor), remaining
    return np.where(free, weights, floor)
