"""Several recordings' frames, end to end.

A short recording has too few frames to pay for a NumPy call, and threads queue for the interpreter
between calls. So recordings are worked on together, and this keeps them apart.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np


@dataclass(frozen=True)
class Ragged:
    """How the last axis of an array divides into parts, of which some may be empty."""

    lengths: np.ndarray

    @cached_property
    def starts(self) -> np.ndarray:
        return self.lengths.cumsum() - self.lengths

    @cached_property
    def owners(self) -> np.ndarray:
        """The part that each frame is in."""
        return self.spread(np.arange(len(self.lengths)))

    @cached_property
    def places(self) -> np.ndarray:
        """How many frames of its own part come before each frame."""
        return np.arange(self.lengths.sum()) - self.spread(self.starts)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """From a value for each part to one for each frame."""
        return values.repeat(self.lengths, axis=-1)

    def only(self, kept: np.ndarray) -> "Ragged":
        return Ragged(self.sums(kept.astype(int)))

    def cut(self, labels: np.ndarray) -> "Ragged":
        """Divided further, wherever the frames' labels change."""
        changes = (labels[1:] != labels[:-1]) | (self.owners[1:] != self.owners[:-1])
        return Ragged(np.diff(changes.nonzero()[0], prepend=-1, append=len(labels) - 1))

    def near(self, offset: int) -> np.ndarray:
        """For each frame, the one that far away, or else the nearest in its own part."""
        wanted = np.arange(offset, offset + self.lengths.sum())
        if offset < 0:
            return np.maximum(wanted, self.spread(self.starts))
        return np.minimum(wanted, self.spread(self.starts + self.lengths - 1))

    def sums_around(self, values: np.ndarray, reach: int) -> np.ndarray:
        """For each frame, the sum of the values within `reach` frames in its own part."""
        before = np.append(0, values.cumsum())
        return before[self.near(reach) + 1] - before[self.near(-reach)]

    def widen(self, marked: np.ndarray, reach: int) -> np.ndarray:
        """The frames that have a marked one within `reach` frames in their own part."""
        return self.sums_around(marked, reach) > 0

    def sums(self, values: np.ndarray) -> np.ndarray:
        filled = self.lengths > 0
        sums = np.zeros((*values.shape[:-1], len(filled)), values.dtype)
        sums[..., filled] = np.add.reduceat(values, self.starts[filled], axis=-1)
        return sums

    def means(self, values: np.ndarray) -> np.ndarray:
        return self.sums(values) / np.maximum(self.lengths, 1).astype(values.dtype)

    def ranked(self, values: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """Each part's value that has `ranks` below it. Values are float32, and not negative."""
        # Such floats sort as their bits do, so one sort serves all the parts.
        keys = np.sort(self.owners << 32 | values.view(np.uint32))
        found = np.append(keys, 0)[self.starts + np.maximum(ranks, 0)]
        return found.astype(np.uint32).view(np.float32)


def joined(recordings: list[list[np.ndarray]], rows: int) -> tuple[np.ndarray, Ragged]:
    """Each recording's pieces, rows × frames, as one array. It empties them, as hours are large."""
    lengths = np.array([sum(piece.shape[1] for piece in pieces) for pieces in recordings], int)
    whole = np.hstack([np.empty((rows, 0), np.float32), *chain(*recordings)])
    for pieces in recordings:
        pieces.clear()
    return whole, Ragged(lengths)
