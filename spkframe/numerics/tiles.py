"""The two computations that training and scoring spend their time in.

Every kernel's log-density is linear in a few terms of the frame: 1, x and x² if it is diagonal,
all the products if it is full. Its sufficient statistics, or moments, are the sums of those same
terms. So one E-step serves every kind of kernel.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

CANCELLATION = 5e4
"""A constant term this large (Σμ²/v past 1e5) cancels too much for float32."""


def precision_for(natural: np.ndarray) -> type:
    """The float type in which kernels with these coefficients can be evaluated."""
    return np.float64 if np.abs(natural[:, 0]).max() > CANCELLATION else np.float32


@dataclass(frozen=True)
class Bank:
    """Mixtures over some shared kernels and, each, as many private ones."""

    terms: np.ndarray
    """Terms × 2: the two entries of [1, x] that each term multiplies. The first is (0, 0)."""
    natural: np.ndarray
    """Kernels × terms: the shared kernels' coefficients, then each mixture's private ones.

    It may stop short of the last terms, whose moments are then only collected.
    """
    log_weights: np.ndarray
    """Mixtures × (shared + private)."""
    shared: int
    hard: bool = False
    """Whether the best kernel takes the whole frame. Only for banks with no shared kernels."""

    def __post_init__(self) -> None:
        (mixtures, kernels), (rows, columns) = self.log_weights.shape, self.natural.shape
        if not (
            0 <= self.shared <= (0 if self.hard else kernels)
            and rows == self.shared + mixtures * (kernels - self.shared)
            and columns <= len(self.terms)
        ):
            raise ValueError(f"kernels of shape {self.natural.shape} do not fit their weights")

    @cached_property
    def precision(self) -> type:
        return precision_for(self.natural)

    @cached_property
    def packed(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Shared and private coefficients and log-weights, in base 2 and working precision."""
        natural, log_weights = (
            (array / np.log(2)).astype(self.precision, order="C")
            for array in (self.natural, self.log_weights)
        )
        mixtures, kernels = log_weights.shape
        private = natural[self.shared :].reshape(mixtures, kernels - self.shared, natural.shape[1])
        return natural[: self.shared], private, log_weights

    @cached_property
    def shared_weights(self) -> np.ndarray:
        return np.exp(self.log_weights[:, : self.shared]).astype(self.precision, order="C")


class Sums(NamedTuple):
    """What an E-step adds up over runs of frames."""

    log_likelihoods: np.ndarray
    """Each slot's summed log-likelihood. A slot is a row of results, such as one speaker's."""
    counts: np.ndarray
    """Slots × kernels: summed responsibilities."""
    shared: np.ndarray
    """Shared kernels × terms: moments, over all runs."""
    private: np.ndarray
    """Slots × private kernels × terms: moments."""


class Tiles:
    """The E-step and scoring of a bank, in compiled code on the processor."""

    def accumulate(
        self, frames: np.ndarray, runs: np.ndarray, bank: Bank, weights: np.ndarray | None = None
    ) -> Sums:
        """The E-step of each run, a row of (first frame, frame after the last, mixture, slot).

        Runs with the same slot are added together.
        `weights` has one entry for each frame of each run in turn.
        """
        from spkframe.numerics import fused

        runs = np.ascontiguousarray(runs, np.int64)
        if runs.min() < 0 or runs[:, 2].max() >= len(bank.log_weights):
            raise ValueError("a run names a mixture that the bank lacks")
        weights = np.ascontiguousarray(() if weights is None else weights, np.float32)
        frames = readable(frames, bank.terms)
        return Sums(*fused.accumulate(frames, runs, weights, bank.terms, *bank.packed, bank.hard))

    def score(self, frames: np.ndarray, lengths: np.ndarray, bank: Bank) -> np.ndarray:
        """Utterances × mixtures: summed log-likelihoods."""
        from spkframe.numerics import fused

        frames, ends = readable(frames, bank.terms), np.cumsum(lengths, dtype=np.int64)
        return fused.score(frames, ends, bank.terms, *bank.packed, bank.shared_weights, bank.hard)


def readable(frames: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Frames of one array type, so that one compiled version serves memory and disk."""
    if terms[-1].max() != frames.shape[1]:
        raise ValueError(f"the kernels do not have the frames' {frames.shape[1]} dimensions")
    view = np.ascontiguousarray(frames, np.float32).view()
    view.flags.writeable = False
    return view
