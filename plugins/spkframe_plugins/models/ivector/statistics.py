"""Baum-Welch statistics: what the frames of a stretch of speech come to under a UBM."""

from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from spkframe import DiagonalKernels, Mixture, Shard, Spans
from spkframe.base.stored import digest
from spkframe.features.shard import joined

AT_ONCE = 256
"""Stretches whose statistics, or whose posteriors, are worked on together."""
IN_MEMORY = 1 << 21
"""Values of one shard's statistics; more are kept on disk."""


class Pieces(NamedTuple):
    """The statistics of a shard's utterances, cut into pieces."""

    statistics: np.ndarray
    """Pieces × width, as `baum_welch` gives them."""
    speakers: np.ndarray
    log_likelihood: float
    """Of all their frames under the UBM."""


def baum_welch(ubm: Mixture, shard: Shard, spans: Spans) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For a few spans at a time, their log-likelihoods and their statistics.

    A row of statistics has each kernel's count, and then each kernel's sum of frames, taken about
    its mean and in units of its deviations. Rows add up.
    """
    kernels = ubm.kernels
    assert isinstance(kernels, DiagonalKernels)
    for first in range(0, len(spans.rows), AT_ONCE):
        rows, begin, end = spans.where(slice(first, first + AT_ONCE))
        starts, slots = shard.starts[rows], np.arange(len(rows))
        runs = np.column_stack([starts + begin, starts + end, np.zeros_like(slots), slots])
        logs, counts, _, moments = shard.tiles.accumulate(shard.values, runs, ubm.bank)
        centred = moments[..., 1 : 1 + kernels.dims] - counts[..., None] * kernels.means
        whitened = (centred / np.sqrt(kernels.variances)).reshape(len(rows), -1)
        yield logs, np.hstack([counts, whitened], dtype=np.float32)


_kept = WeakKeyDictionary[Shard, tuple[str, Pieces]]()


def pieces(ubm: Mixture, frames: int, shard: Shard) -> Pieces:
    """Of about this many frames each. They are kept beside the shard, so EM aligns it once."""
    key = digest(ubm, frames)
    if shard not in _kept or _kept[shard][0] != key:
        spans, logs = shard.spans.cut(frames), []

        def blocks() -> Iterator[np.ndarray]:
            for some, statistics in baum_welch(ubm, shard, spans):
                logs.append(some.sum())
                yield statistics

        values = len(spans.rows) * ubm.places * (1 + shard.values.shape[1])
        statistics = joined(blocks(), on_disk=values > IN_MEMORY)
        _kept[shard] = key, Pieces(statistics, shard.speakers[spans.rows], sum(logs))
    return _kept[shard][1]
