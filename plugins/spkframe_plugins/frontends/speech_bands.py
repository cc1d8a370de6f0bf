"""What the speech classifier hears: the power in some bands, and how the harmonics in them move."""

import numpy as np

from spkframe_plugins.frontends.framing import Framing
from spkframe_plugins.frontends.ragged import Ragged

BAND_EDGES_HZ = np.append(np.geomspace(70 + 700, 3700 + 700, 34) - 700, [4500, 5400, 6500, 7600])
"""Mel bands, narrow enough to part harmonics, over what any audio has; then four wide ones."""
BANDS = len(BAND_EDGES_HZ) - 2
STEP_SECONDS = 0.04
"""The classifier gives one answer for each step, from two spectra half a step apart."""
FLOOR = 1e-6
"""Added to each band's share of the level, to hide what codecs do to the faintest sounds."""

_below, _band, _above = (np.eye(BANDS, 24, -shift, np.float32) for shift in range(3))
RIPPLE, SLOPE = _band - (_below + _above) / 2, (_above - _below) / 2
"""Bands × 24: second and first differences across the bands that can part harmonics."""
ZONES = np.eye(3, dtype=np.float32).repeat(8, axis=0) / 8
"""24 × 3: the means of the low, middle and high ones of those bands."""


def emphasis(framing: Framing, pre_emphasis: float) -> np.ndarray:
    """The factor by which pre-emphasis multiplies the power in each bin."""
    return abs(1 - pre_emphasis * np.exp(2j * np.pi * framing.frequencies / framing.rate)) ** 2


def band_filters(framing: Framing, pre_emphasis: float) -> np.ndarray:
    """Bands × bins: triangles that give each band's mean power, as it was before pre-emphasis."""
    corners = np.lib.stride_tricks.sliding_window_view(BAND_EDGES_HZ, 3)
    triangles = np.array([np.interp(framing.frequencies, each, [0, 1, 0]) for each in corners])
    weights = triangles.sum(1, keepdims=True) * emphasis(framing, pre_emphasis)
    return np.divide(triangles, weights, out=np.zeros_like(triangles), where=triangles > 0)


def frames_a_step(framing: Framing) -> float:
    return STEP_SECONDS * framing.rate / framing.hop


def in_steps(bands: np.ndarray, recordings: Ragged, framing: Framing) -> tuple[np.ndarray, Ragged]:
    """From bands × frames: steps × (2 · bands) of power, and the steps of each recording."""
    steps = Ragged(np.ceil(recordings.lengths / frames_a_step(framing)).astype(int))
    frames = ((steps.places[:, None] + [0.25, 0.75]) * frames_a_step(framing)).astype(int)
    frames = np.minimum(frames, steps.spread(recordings.lengths)[:, None] - 1)
    frames += steps.spread(recordings.starts)[:, None]
    return bands.T[frames].reshape(-1, 2 * BANDS), steps


def features(powers: np.ndarray, steps: Ragged) -> np.ndarray:
    """Steps × features: log powers, then how deep the harmonics are, and how they change.

    Powers are relative to the loudest step within 0.6 s, so a quiet speaker counts like a loud one.
    """
    level = powers @ np.ones(2 * BANDS, np.float32)
    for reach in (1, 2, 4, 8):
        level = np.maximum(level, np.maximum(level[steps.near(-reach)], level[steps.near(reach)]))
    logs = np.log(powers / (level[:, None] + np.finfo(np.float32).tiny) + FLOOR)
    early, late = logs[:, :BANDS], logs[:, BANDS:]
    spectrum, change = (early + late) / 2, late - early

    # A note holds its harmonics still, noise has new ripples in every frame, and a voice glides.
    ripple = spectrum @ RIPPLE
    changes = [change @ RIPPLE, *(ripple - ripple.take(steps.near(-lag), 0) for lag in (1, 3))]
    depths = [np.log(each**2 @ ZONES + 0.02) for each in (ripple, *changes)]
    slope, rise = spectrum @ SLOPE, change @ (_band - _band.mean(1, keepdims=True))
    glide = (rise * slope) @ ZONES / (slope**2 @ ZONES + 0.3)
    return np.hstack([logs, *depths, glide])
