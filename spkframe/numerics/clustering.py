"""Nearest centres, on the same fused E-step as the mixtures."""

import numpy as np

from spkframe.base.threads import threaded
from spkframe.numerics.kernels import linear_terms
from spkframe.numerics.tiles import Bank, Tiles

FRAMES_PER_THREAD = 16_384
"""Frames in one thread's share of a k-means pass: enough to be worth handing over."""


def nearest_bank(centres: np.ndarray, terms: np.ndarray) -> Bank:
    """A bank that scores ½(|x|² − |x − nearest centre|²), from codebooks × centres × dims."""
    flat = centres.reshape(-1, centres.shape[-1])
    natural = np.zeros((len(flat), len(terms)))
    natural[:, 0] = -0.5 * np.einsum("kd,kd->k", flat, flat)
    natural[:, 1 : 1 + flat.shape[1]] = flat
    return Bank(terms, natural, np.zeros(centres.shape[:2]), shared=0, hard=True)


def _cells(frames: np.ndarray, centres: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, float]:
    """Centres × terms of the moments of each centre's frames, and their summed score."""
    bank = nearest_bank(centres[None], terms)
    step = FRAMES_PER_THREAD
    runs = [[[at, min(at + step, len(frames)), 0, 0]] for at in range(0, len(frames), step)]
    parts = list(threaded(lambda run: Tiles().accumulate(frames, run, bank), np.array(runs)))
    moments = np.sum([part.private[0] for part in parts], axis=0)
    return moments, sum(part.log_likelihoods[0] for part in parts)


def cell_moments(frames: np.ndarray, centres: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """The moments of the frames nearest each centre, plus one average frame so none is empty."""
    moments = _cells(frames, centres, terms)[0]
    return moments + moments.sum(0) / len(frames)


def lloyd(
    frames: np.ndarray, centres: np.ndarray, tol: float = 1e-3, max_iter: int = 100
) -> np.ndarray:
    """k-means iterations, until the distortion falls by less than `tol` of itself."""
    energy, previous = float(np.einsum("nd,nd->n", frames, frames).sum(dtype=float)), np.inf
    for _ in range(max_iter):
        moments, score = _cells(frames, centres, linear_terms(frames.shape[1]))
        counts, distortion = moments[:, 0], energy - 2 * score
        centres = moments[:, 1:] / np.maximum(counts, 1e-9)[:, None]
        if not counts.all():
            # An idle centre moves beside a busy one, towards some frame.
            idle = np.flatnonzero(counts == 0)
            busy = centres[np.resize(np.argsort(-counts)[: len(counts) - len(idle)], len(idle))]
            centres[idle] = busy + 0.01 * (frames[idle % len(frames)] - busy)
        if previous - distortion <= tol * abs(distortion):
            break
        previous = distortion
    return centres


def thinned(frames: np.ndarray, limit: int) -> np.ndarray:
    """At most `limit` of the frames, evenly spaced."""
    return frames if len(frames) <= limit else frames[np.arange(limit) * len(frames) // limit]
