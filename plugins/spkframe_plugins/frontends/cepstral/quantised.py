"""Discrete features from audio, for categorical kernels."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spkframe import Recording, SpkframeError, require, thinned
from spkframe_plugins.frontends.cepstral.mfcc import Mfcc

SAMPLED_RECORDINGS = 40


@dataclass
class Quantised(Mfcc):
    """Each coefficient as one of `levels` values that are equally common in the training corpus."""

    levels: int = 8
    edges: list[float] | None = None
    """Settled by `fit`: the boundaries between levels, coefficient by coefficient."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_range("levels", 2, 256)

    def fit(self, recordings: Sequence[Recording]) -> Self:
        fitted, sample = super().fit(recordings), []
        if fitted.edges is not None:
            return fitted
        for index in thinned(np.arange(len(recordings)), SAMPLED_RECORDINGS):
            with suppress(SpkframeError):
                sample.append(thinned(Mfcc.frames(fitted, recordings[index]), 1000))
        require(sample, "there is no speech to set the levels by; check the recordings")
        edges = np.quantile(np.vstack(sample), np.arange(1, self.levels) / self.levels, axis=0)
        return replace(fitted, edges=edges.T.ravel().tolist())

    def frames(self, recording: Recording) -> np.ndarray:
        require(self.edges, "frontend=quantised must be fitted to a corpus first")
        edges = np.reshape(np.array(self.edges), (-1, self.levels - 1))
        return (super().frames(recording)[..., None] > edges).sum(2, dtype=np.float32)
