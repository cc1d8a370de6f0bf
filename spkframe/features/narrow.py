"""Narrow-band utterances, such as calls, in a model of wide-band frames."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from spkframe.base.stored import Stored
from spkframe.features.frames import IN_MEMORY, Frames
from spkframe.features.shard import Shard, joined
from spkframe.numerics.clustering import thinned

SAMPLED_FRAMES, SAMPLED_UTTERANCES = 2000, 200


@dataclass(frozen=True)
class NarrowBand(Stored):
    """What a call keeps of a frame, and a Gaussian of the rest given that, in a model's units."""

    view: np.ndarray
    """Dimensions × kept, orthonormal: `frames @ view` is much the same by telephone."""
    mean: np.ndarray
    regression: np.ndarray
    """Kept × dimensions: from the view of a centred frame to the expected whole."""
    scatter: np.ndarray
    """Dimensions × dimensions: from standard normal numbers to what the view leaves open."""

    @classmethod
    def fit(cls, frames: Frames, view: np.ndarray, encoder: Callable) -> Self:
        """From frames in the front-end's units, and the front-end's `narrow_view`."""
        if frames.narrow.any() and not frames.narrow.all():
            rows = thinned(np.flatnonzero(~frames.narrow), SAMPLED_UTTERANCES)
            frames = frames.select(frames.spans.where(rows))
        raw = frames.sample(SAMPLED_FRAMES)
        sample = encoder(raw).astype(float)
        mean = sample.mean(0)
        sample -= mean
        covariance = sample.T @ sample / len(sample) + 1e-6 * np.eye(len(mean))
        # A regression finds the view in the model's units, whatever the encoder is.
        view = np.linalg.qr(np.linalg.solve(covariance, sample.T @ (raw @ view))).Q
        regression = np.linalg.solve(view.T @ covariance @ view, view.T @ covariance)
        unexplained = np.eye(len(mean)) - view @ regression
        scatter = np.linalg.cholesky(covariance).T @ unexplained
        return cls(*(array.astype(np.float32) for array in (view, mean, regression, scatter)))

    def expected(self, frames: np.ndarray) -> np.ndarray:
        """Frames × dimensions, with the likeliest values in place of those that a call lacks."""
        return self.mean + (frames - self.mean) @ self.view @ self.regression

    def to_score(self, shard: Shard) -> Shard:
        """With `expected` frames in its narrow-band utterances."""
        return _with_calls(self.expected, shard)

    def to_learn(self, shard: Shard) -> Shard:
        """With what calls lack drawn at random, so that a model learns it to be as anyone's."""
        return _with_calls(self._drawn, shard)

    def all_to_learn(self, frames: Frames) -> Frames:
        """`to_learn`, wherever the engine keeps the shards."""
        if not frames.narrow.any():
            return frames
        on_disk = frames.count * frames.dims > IN_MEMORY
        fill = partial(_with_calls, self._drawn, on_disk=on_disk)
        return replace(frames, shards=frames.engine.place(fill, frames.shards))

    def _drawn(self, frames: np.ndarray) -> np.ndarray:
        draws = np.random.default_rng(len(frames)).standard_normal(frames.shape, np.float32)
        return self.expected(frames) + draws @ self.scatter


def viewed(shard: Shard, view: np.ndarray) -> Shard:
    """With each frame multiplied by a view, dimensions × kept."""
    return replace(shard, values=shard.values @ view, tiles=copy(shard.tiles))


def _with_calls(fill: Callable, shard: Shard, on_disk: bool = False) -> Shard:
    if not shard.narrow.any():
        return shard
    utterances = zip(np.split(shard.values, shard.starts[1:]), shard.narrow, strict=True)
    values = joined((fill(own) if narrow else own for own, narrow in utterances), on_disk)
    return replace(shard, values=values, tiles=copy(shard.tiles))
