"""The tile computations in whole-array operations."""

from typing import Any

import numpy as np

from spkframe.numerics.compile_budget import worth_compiling
from spkframe.numerics.tiles import Bank, Sums, Tiles


class ArrayTiles(Tiles):
    """The E-step and scoring in NumPy, which starts at once, or in a GPU library like it."""

    xp: Any = np
    elements = 1 << 20
    """Most numbers in any temporary array."""

    def send(self, array: np.ndarray) -> Any:
        return array

    def fetch(self, array: Any) -> np.ndarray:
        return array

    def resident(self, frames: np.ndarray) -> Any:
        """The frames, on the device that does the work. A subclass may keep them there."""
        return frames

    def accumulate(
        self, frames: np.ndarray, runs: np.ndarray, bank: Bank, weights: np.ndarray | None = None
    ) -> Sums:
        xp, split, kernels = self.xp, bank.shared, bank.log_weights.shape[1]
        terms, shared, private, log_weights = map(self.send, (bank.terms, *bank.packed))
        slots, step = runs[:, 3].max() + 1, max(1, self.elements // max(kernels, len(terms)))
        log_likelihoods = self.send(np.zeros(slots))
        counts = self.send(np.zeros((slots, kernels)))
        shared_moments = self.send(np.zeros((split, len(terms))))
        private_moments = self.send(np.zeros((slots, kernels - split, len(terms))))
        weights = np.ones((runs[:, 1] - runs[:, 0]).sum()) if weights is None else weights
        waiting = self.send(weights.astype(bank.precision))
        for start, stop, mixture, slot in runs.tolist():
            natural, bias = (
                xp.concatenate([shared, private[mixture]]),
                log_weights[mixture][:, None],
            )
            for first in range(start, stop, step):
                rows = slice(first, min(first + step, stop))
                phi = self._terms(frames, rows, terms, natural.dtype)
                densities, logs = self._mix(natural @ phi[: natural.shape[1]] + bias, bank.hard)
                weight, waiting = waiting[: len(logs)], waiting[len(logs) :]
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
        """Terms × frames, for these rows of the frames."""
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


class CheapestTiles(Tiles):
    """The E-step and scoring in NumPy or in compiled code, whichever will be done sooner."""

    multiplications_a_second = 5e9

    def accumulate(
        self, frames: np.ndarray, runs: np.ndarray, bank: Bank, weights: np.ndarray | None = None
    ) -> Sums:
        work = 2 * len(frames) * bank.log_weights.shape[1] * len(bank.terms)
        return self._cheapest(work).accumulate(frames, runs, bank, weights)

    def score(self, frames: np.ndarray, lengths: np.ndarray, bank: Bank) -> np.ndarray:
        return self._cheapest(len(frames) * bank.natural.size).score(frames, lengths, bank)

    def _cheapest(self, work: float) -> Tiles:
        return Tiles() if worth_compiling(work / self.multiplications_a_second) else ArrayTiles()
