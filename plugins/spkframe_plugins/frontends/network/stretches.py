"""Which 10 ms frames each embedding is made from."""

from typing import NamedTuple, Self

import numpy as np

MARGIN = 20
"""Frames kept on each side of speech: networks learnt from audio with its pauses in."""
SILENT_DB = 90
"""How far below the peak digital silence lies. It would swamp the mean of the logarithms."""
LEAST_FRAMES = 25
"""Shorter speech is repeated to this length, as a network pools statistics over time."""
BRIEFEST = 20
"""A stretch of fewer frames gets no window of its own, unless there is no longer one."""
SHARED_FRAMES = 800
"""Overlapping windows go through the network together, up to about this many frames."""


class Passage(NamedTuple):
    """Frames that go through the network together."""

    frames: np.ndarray
    """Their numbers in the recording."""
    windows: np.ndarray
    """Embeddings × length: positions in `frames`."""

    @classmethod
    def whole(cls, frames: np.ndarray) -> Self:
        """One window of all these frames."""
        frames = np.resize(frames, max(len(frames), LEAST_FRAMES))
        return cls(frames, np.arange(len(frames))[None])

    @property
    def spans(self) -> np.ndarray:
        """Embeddings × 2: each window's first frame, and the one after its last."""
        numbers = self.frames[self.windows]
        return np.column_stack([numbers.min(1), numbers.max(1) + 1])


def equal_parts(spoken: np.ndarray, energies: np.ndarray, most: int) -> list[Passage]:
    """All the frames in or near speech, in equal parts of at most `most`."""
    near = np.convolve(spoken, np.ones(2 * MARGIN + 1))[MARGIN:-MARGIN] > 0
    kept = np.flatnonzero(spoken | (near & (energies > energies.max() * 10 ** (-SILENT_DB / 10))))
    return [Passage.whole(part) for part in _divided(kept, most)]


def windows(spoken: np.ndarray, size: int, hop: int) -> list[Passage]:
    """Windows of at most `size` frames, none of which crosses a pause.

    Each stretch of speech is covered from end to end, by windows at most `hop` apart.
    """
    spans = np.flatnonzero(np.diff(spoken, prepend=False, append=False)).reshape(-1, 2)
    lengths = spans[:, 1] - spans[:, 0]
    passages = []
    for start, end in spans[lengths >= min(BRIEFEST, lengths.max())]:
        if end - start <= size:
            passages.append(Passage.whole(np.arange(start, end)))
            continue
        count = 1 + -(-(end - size - start) // hop)
        starts = np.linspace(start, end - size, count).round().astype(int)
        for own in _divided(starts, max(1, SHARED_FRAMES // size)):
            frames = np.arange(own[0], own[-1] + size)
            passages.append(Passage(frames, (own - own[0])[:, None] + np.arange(size)))
    return passages


def _divided(items: np.ndarray, most: int) -> list[np.ndarray]:
    return np.array_split(items, -(-len(items) // most))
