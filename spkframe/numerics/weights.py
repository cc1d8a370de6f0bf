"""The M-step of mixture weights."""

import numpy as np


def floored_weights(counts: np.ndarray, floor: float, total: float = 1.0) -> np.ndarray:
    """The likeliest rows that sum to `total` with nothing below `floor`.

    This is Eq. 82 of Li, Gong and Haton 1995, corrected so that it sums to one.
    """
    free = counts + 1e-200  # a row of zeros becomes uniform
    while True:
        remainder = total - floor * (free == 0).sum(-1, keepdims=True)
        weights = free * (remainder / (free.sum(-1, keepdims=True) + 1e-300))
        low = (weights < floor) & (free > 0)
        if not low.any():
            return np.maximum(weights, floor)
        free[low] = 0
