"""The contract of what training makes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, NamedTuple, Self

import numpy as np

from spkframe.base.errors import SpkframeError
from spkframe.base.stored import Stored
from spkframe.features.shard import Shard

Diagnostics = dict[str, float]
"""Figures that describe one iteration of training, by name."""


class Diagnostic(NamedTuple):
    """How one of a model's diagnostics is to be treated."""

    title: str | None = None
    """Of its chart in the report; None for no chart."""
    logarithmic: bool = False
    summed: bool = False
    """Whether an iteration of several updates reports their sum, and not the last."""
    unsettles: bool = False
    """Whether training cannot have converged in an iteration where it is not zero."""


class Model(Stored, ABC):
    """What is known of the speakers, who are numbered from zero."""

    diagnostics: ClassVar[Mapping[str, Diagnostic]] = {}
    """Those of its training's diagnostics that need more than a chart under their own name."""

    @abstractmethod
    def scores(self, shard: Shard) -> np.ndarray:
        """Utterances × speakers: each utterance's score per frame, times its frames.

        For a density, that is its log-likelihood.
        """

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of free parameters."""

    @property
    def is_density(self) -> bool:
        """Whether scores are normalised log-likelihoods."""
        return True

    @property
    def pools_speakers(self) -> bool:
        """Whether a speaker's scores depend on the others' audio. If so, calibration retrains."""
        return True

    def log_likelihood(self, shard: Shard) -> float | None:
        """Of each utterance under its own speaker, summed; None without a normalised density."""
        if not self.is_density:
            return None
        return float(np.take_along_axis(self.scores(shard), shard.speakers[:, None], 1).sum())

    def kernel_use(self) -> np.ndarray | None:
        """Speakers × shared kernels: the weight that each speaker gives to each."""
        return None

    def marginal(self, view: np.ndarray) -> Model | None:
        """The model of `frames @ view`, whose columns are orthonormal, if it can be worked out.

        Calls are scored by it. Without one, what they lack is filled in as the population has it.
        """
        return None

    def enrol(self, shard: Shard) -> Self:
        """With the shard's frames added to its speakers; numbers past the last are new speakers.

        Every other speaker's scores stay as they are.
        """
        raise SpkframeError("this model cannot enrol; retrain it with the new recordings")

    def only(self, speakers: np.ndarray) -> Self:
        """With these speakers, in this order, and nothing of the others."""
        raise SpkframeError("this model cannot drop a speaker; retrain it without them")

    def merged(self, source: int, target: int) -> Self:
        """With all that is known of one speaker added to another. The first is left as it is."""
        raise SpkframeError(
            "this model cannot merge speakers; remove one, and enrol their recordings as the other"
        )
