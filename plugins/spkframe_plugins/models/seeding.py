"""Samples of the training frames, and the initialiser's centres for them."""

from collections.abc import Iterator

import numpy as np

from spkframe import Task, counted, require
from spkframe.base.errors import listed

MOST_KERNELS = 16_384
SAMPLE = 1 << 17
"""Frames that an initialiser sees, unless there are very many kernels."""


def check_count(key: str, count: int, least: int = 1) -> None:
    require(least <= count <= MOST_KERNELS, f"model.{key} must be from {least} to {MOST_KERNELS}")


def pooled_centres(task: Task, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A sample of everyone's frames, and centres for it."""
    require(
        task.frames.count >= count,
        f"{task.frames.count} frames are too few for {count} kernels; use fewer kernels",
    )
    sample = task.frames.sample(max(SAMPLE, 32 * count))
    return sample, task.init.centres(sample, count, task.rng())


def speaker_centres(task: Task, count: int | np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A sample of each speaker's frames, and its centres. `count` is everyone's, or each one's."""
    frames, most = task.frames, int(np.max(count))
    counts = np.broadcast_to(count, len(frames.names)).tolist()
    short = [
        f"{name} ({own})"
        for name, own, needed in zip(frames.names, frames.per_speaker, counts, strict=True)
        if own < needed
    ]
    require(
        not short,
        f"too few frames of speech for {counted(most, 'kernel')}: {listed(short)}; "
        "add audio or use fewer kernels",
    )
    limit = max(SAMPLE // len(frames.names), 256 * most)
    together = max(1, 4 * SAMPLE // min(limit, frames.per_speaker.max()))
    for first in range(0, len(frames.names), together):
        speakers = range(first, min(first + together, len(frames.names)))
        for speaker, sample in zip(
            speakers, frames.samples_by_speaker(speakers, limit), strict=True
        ):
            yield sample, task.init.centres(sample, counts[speaker], task.rng(speaker))
