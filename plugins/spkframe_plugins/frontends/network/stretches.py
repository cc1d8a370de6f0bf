"""Which frames each embedding is made from."""

import numpy as np

MARGIN = 10
"""Frames kept on each side of speech: networks learnt from audio with its pauses in."""
LEAST_FRAMES = 25
"""Shorter speech is repeated to this length, as a network pools statistics over time."""
BRIEFEST = 20
"""A stretch of fewer frames gets no window of its own, unless there is no longer one."""


def with_margins(spoken: np.ndarray) -> np.ndarray:
    """For each frame, whether it lies in speech or within `MARGIN` of it."""
    before = np.append(0, spoken.cumsum())
    frames = np.arange(len(spoken))
    return (
        before[np.minimum(frames + MARGIN + 1, len(spoken))]
        > before[np.maximum(frames - MARGIN, 0)]
    )


def equal_parts(spoken: np.ndarray, most: int) -> list[np.ndarray]:
    """The numbers of all the frames near speech, in equal parts of at most `most`."""
    kept = np.flatnonzero(with_margins(spoken))
    return np.array_split(kept, -(-len(kept) // most))


def windows(spoken: np.ndarray, size: int, hop: int) -> list[np.ndarray]:
    """The numbers of the frames in windows of at most `size`, none of which crosses a pause.

    Each stretch of speech is covered from end to end, by windows at most `hop` apart.
    """
    spans = np.flatnonzero(np.diff(spoken, prepend=False, append=False)).reshape(-1, 2)
    lengths = spans[:, 1] - spans[:, 0]
    found = []
    for start, end in spans[lengths >= min(BRIEFEST, lengths.max())]:
        last = max(start, end - size)
        firsts = np.linspace(start, last, 1 + -(-(last - start) // hop)).round().astype(int)
        found += [np.arange(first, min(first + size, end)) for first in firsts]
    return found
