"""Discrete features from audio, for categorical kernels."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from spkframe import Frames, NarrowBand, Recording, SpkframeError, require, thinned
from spkframe_plugins.frontends.cepstral.mfcc import Mfcc

SAMPLED_RECORDINGS = 40


@dataclass
class Quantised(Mfcc):
    """Each coefficient as one of `levels` values that are equally common in the training corpus."""

    levels: int = 8
    edges: list[float] | None = None
    """Settled by `fit`: the boundaries between levels, coefficient by coefficient."""
    filling: list[float] | None = None
    """Settled by `fit`: the offset and matrix from a call's frame to the likeliest whole one."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_range("levels", 2, 256)

    def fit(self, recordings: Sequence[Recording]) -> Self:
        fitted = super().fit(recordings)
        if fitted.edges is not None:
            return fitted
        plain = Mfcc(**{field.name: getattr(fitted, field.name) for field in fields(Mfcc)})
        sample = []
        for index in thinned(np.arange(len(recordings)), SAMPLED_RECORDINGS):
            with suppress(SpkframeError):
                sample.append(thinned(plain.frames(recordings[index]), 1000))
        require(sample, "there is no speech to set the levels by; check the recordings")
        frames = np.vstack(sample)
        edges = np.quantile(frames, np.arange(1, self.levels) / self.levels, axis=0)
        return replace(fitted, edges=edges.T.ravel().tolist(), filling=_filling(plain, frames))

    def narrow_view(self) -> None:
        """Levels are not linear in the spectrum, so calls are filled in before they are taken."""

    def _finished(self, frames: np.ndarray, narrow: bool) -> np.ndarray:
        require(self.edges, "frontend=quantised must be fitted to a corpus first")
        if narrow and self.filling:
            filling = np.reshape(self.filling, (-1, frames.shape[1]))
            frames = filling[0] + frames @ filling[1:]
        edges = np.reshape(np.array(self.edges), (-1, self.levels - 1))
        return (frames[..., None] > edges).sum(2, dtype=np.float32)


def _filling(plain: Mfcc, frames: np.ndarray) -> list[float] | None:
    if (view := plain.narrow_view()) is None:
        return None
    band = NarrowBand.fit(Frames.of([frames], [0]), view, np.asarray)
    matrix = band.view @ band.regression
    return np.vstack([band.mean - band.mean @ matrix, matrix]).ravel().tolist()
