"""A small classifier that tells speech from other sounds by how their spectra move."""

import numpy as np

from spkframe_plugins.frontends.framing import Framing

BAND_EDGES_HZ = np.append(
    700 * np.expm1(np.linspace(*np.log1p(np.array([70, 3700]) / 700), 34)), [4500, 5400, 6500, 7600]
)
"""Mel bands, narrow enough to part harmonics, over what any audio has; then four wide ones."""
BANDS = len(BAND_EDGES_HZ) - 2


def emphasis(framing: Framing, pre_emphasis: float) -> np.ndarray:
    """The factor by which pre-emphasis multiplies the power in each bin."""
    return abs(1 - pre_emphasis * np.exp(2j * np.pi * framing.frequencies / framing.rate)) ** 2


def band_filters(framing: Framing, pre_emphasis: float) -> np.ndarray:
    """Bands × bins: triangles that give each band's mean power, as it was before pre-emphasis."""
    hz = framing.frequencies
    corners = np.lib.stride_tricks.sliding_window_view(BAND_EDGES_HZ, 3)
    triangles = np.array([np.interp(hz, corner, [0, 1, 0]) for corner in corners])
    weights = triangles.sum(1, keepdims=True) * emphasis(framing, pre_emphasis)
    return np.divide(triangles, weights, out=np.zeros_like(triangles), where=triangles > 0)
