"""Sufficient statistics of mixtures. They add with `+`, over shards, threads or machines."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Statistics:
    """What an E-step gathers from some frames."""

    objective: float
    """The frames' summed log-likelihood."""
    speakers: np.ndarray
    """The speakers who have a row in `counts` and `private`, in ascending order."""
    counts: np.ndarray
    """Speakers × kernels: summed responsibilities."""
    shared: np.ndarray
    """Shared kernels × terms, pooled over speakers."""
    private: np.ndarray
    """Speakers × private kernels × terms."""

    def __add__(self, other: Statistics) -> Statistics:
        speakers = np.array(sorted({*self.speakers.tolist(), *other.speakers.tolist()}))
        mine, theirs = speakers.searchsorted(self.speakers), speakers.searchsorted(other.speakers)

        def merged(left: np.ndarray, right: np.ndarray) -> np.ndarray:
            rows = np.zeros((len(speakers), *left.shape[1:]), left.dtype)
            rows[mine] = left
            rows[theirs] += right
            return rows

        return Statistics(
            self.objective + other.objective,
            speakers,
            merged(self.counts, other.counts),
            self.shared + other.shared,
            merged(self.private, other.private),
        )

    @property
    def moments(self) -> np.ndarray:
        """Kernels × terms: the shared kernels, then each speaker's private ones."""
        return np.concatenate([self.shared, self.private.reshape(-1, self.shared.shape[1])])

    def within(self, block: range) -> Statistics:
        """These statistics, with moments only for the kernels at the `block` of each mixture."""
        shared, private = split_block(block, len(self.shared))
        return replace(self, shared=self.shared[shared], private=self.private[:, private])


def split_block(block: range, shared: int) -> tuple[slice, slice]:
    """Places in a speaker's mixture, as places among its shared and among its private kernels."""
    return (
        slice(min(block.start, shared), min(block.stop, shared)),
        slice(max(block.start - shared, 0), max(block.stop - shared, 0)),
    )
