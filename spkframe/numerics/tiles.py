"""The two computations that training and scoring spend their time in.

Every kernel's log-density is linear in a few terms of the frame: 1, x and x² if it is diagonal,
all the products if it is full. Its sufficient statistics, or moments, are the sums of those same
terms. So one E-step serves every kind of kernel.
"""

import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

CANCELLATION = 5e4
"""A constant term this large (Σμ²/v past 1e5) cancels too much for float32."""


def precision_for(natural: np.ndarray) -> type:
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
    """One for each slot."""
    counts: np.ndarray
    """Slots × kernels."""
    shared: np.ndarray
    """Shared kernels × terms, over all runs."""
    private: np.ndarray
    """Slots × private kernels × terms."""


class Tiles:
    """On the processor, fused and compiled."""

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


class ArrayTiles(Tiles):
    """The same in whole-array operations: NumPy's, which need no start-up, or a GPU library's."""

    xp: Any = np
    elements = 1 << 20
    """The size of the largest temporary array."""

    def send(self, array: np.ndarray) -> Any:
        return array

    def fetch(self, array: Any) -> np.ndarray:
        return array

    def resident(self, frames: np.ndarray) -> Any:
        """The frames where the work is done; they are the same at every call."""
        return frames

    def accumulate(
        self, frames: np.ndarray, runs: np.ndarray, bank: Bank, weights: np.ndarray | None = None
    ) -> Sums:
        xp, split, kernels = self.xp, bank.shared, bank.log_weights.shape[1]
        terms, shared, private, log_weights = map(self.send, (bank.terms, *bank.packed))
        slots = runs[:, 3].max() + 1
        log_likelihoods, counts, shared_moments, private_moments = (
            self.send(np.zeros(shape))
            for shape in [
                slots,
                (slots, kernels),
                (split, len(terms)),
                (slots, kernels - split, len(terms)),
            ]
        )
        lengths = runs[:, 1] - runs[:, 0]
        scale = self.send(
            np.asarray(np.ones(lengths.sum()) if weights is None else weights, bank.precision)
        )
        step, seen = max(1, self.elements // max(kernels, len(terms))), 0
        for start, stop, mixture, slot in runs.tolist():
            natural = xp.concatenate([shared, private[mixture]])
            for first in range(start, stop, step):
                phi = self._terms(
                    frames, slice(first, min(first + step, stop)), terms, shared.dtype
                )
                densities, logs = self._mix(
                    natural @ phi[: natural.shape[1]] + log_weights[mixture][:, None], bank.hard
                )
                weight, seen = scale[seen : seen + len(logs)], seen + len(logs)
                moments = (densities * (weight / densities.sum(0))) @ phi.T
                log_likelihoods[slot] += (weight * logs).sum(dtype=xp.float64) * np.log(2)
                counts[slot] += moments[:, 0]
                shared_moments += moments[:split]
                private_moments[slot] += moments[split:]
        return Sums(*map(self.fetch, (log_likelihoods, counts, shared_moments, private_moments)))

    def score(self, frames: np.ndarray, lengths: np.ndarray, bank: Bank) -> np.ndarray:
        xp, split = self.xp, bank.shared
        terms, shared, private, log_weights = map(self.send, (bank.terms, *bank.packed))
        terms, shared_weights = terms[: shared.shape[1]], self.send(bank.shared_weights)
        utterances = np.repeat(np.arange(len(lengths)), lengths)
        sums = np.zeros((len(lengths), len(private)))
        step = max(1, self.elements // max(len(bank.natural), len(terms), len(private)))
        for first in range(0, len(frames), step):
            phi = self._terms(frames, slice(first, first + step), terms, shared.dtype)
            logs = (private.reshape(-1, len(terms)) @ phi).reshape(*private.shape[:2], phi.shape[1])
            logs += log_weights[:, split:, None]
            if split:
                common = shared @ phi
                top = xp.amax(common, 0)
                mixed = top + xp.log2(shared_weights @ xp.exp2((common - top).clip(-60)))
                logs = xp.concatenate([logs, mixed[:, None]], 1)
            scores = self.fetch(self._mix(logs, bank.hard)[1])
            owners, starts = np.unique(utterances[first : first + step], return_index=True)
            sums[owners] += np.add.reduceat(scores, starts, axis=1, dtype=np.float64).T
        return sums * np.log(2)

    def _terms(self, frames: np.ndarray, rows: slice, terms: Any, precision: Any) -> Any:
        x = self.xp.asarray(self.resident(frames)[rows].T, dtype=precision)
        lanes = self.xp.vstack([self.xp.ones_like(x[:1]), x])
        return lanes[terms[:, 0]] * lanes[terms[:, 1]]

    def _mix(self, logs: Any, hard: bool) -> tuple[Any, Any]:
        """Densities relative to each frame's largest, and the log of their true sum."""
        top = self.xp.amax(logs, -2)
        relative = logs - top[..., None, :]
        if hard:
            return self.xp.asarray(relative >= 0, dtype=logs.dtype), top
        densities = self.xp.exp2(relative.clip(-60))
        return densities, top + self.xp.log2(densities.sum(-2))


class ThriftyTiles(Tiles):
    """NumPy until this process has done as much work as loading the compiled code would cost."""

    allowance = 2e9
    """Multiplications left."""

    def accumulate(
        self, frames: np.ndarray, runs: np.ndarray, bank: Bank, weights: np.ndarray | None = None
    ) -> Sums:
        work = 2 * len(frames) * bank.log_weights.shape[1] * len(bank.terms)
        return self._cheapest(work).accumulate(frames, runs, bank, weights)

    def score(self, frames: np.ndarray, lengths: np.ndarray, bank: Bank) -> np.ndarray:
        return self._cheapest(len(frames) * bank.natural.size).score(frames, lengths, bank)

    def _cheapest(self, work: float) -> Tiles:
        ThriftyTiles.allowance -= work
        return (
            Tiles()
            if self.allowance < 0 or "spkframe.numerics.fused" in sys.modules
            else ArrayTiles()
        )
