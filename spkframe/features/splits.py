"""The one splitter, for evaluation, the linear scorer and calibration."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from spkframe.features.frames import Frames
from spkframe.features.shard import Spans

HOLD_OUT_ONE_IN = 4
GAP = 8
"""Frames dropped where a recording is cut, since neighbouring frames share samples."""
UNITS = {"session": "whole sessions", "file": "whole files", "audio": "whole segments"}
"""What a speaker's audio is divided by: the first of these that they have two of."""


class Split(NamedTuple):
    train: Spans
    test: Spans


def hold_out(frames: Frames) -> tuple[Split, str]:
    """About the last quarter of each speaker, and what that is made of, in words."""
    assignment, words = _assign(frames, HOLD_OUT_ONE_IN)
    return _split(frames, assignment, HOLD_OUT_ONE_IN - 1, HOLD_OUT_ONE_IN), words


def folds(frames: Frames, count: int) -> tuple[Iterator[Split], str]:
    assignment, words = _assign(frames, count)
    splits = (_split(frames, assignment, fold, count) for fold in range(count))
    return (split for split in splits if len(split.test.rows)), words


def folds_by(frames: Frames, labels: Sequence[str]) -> Iterator[Split]:
    """Each label is the test set once."""
    names, assignment = np.unique(labels, return_inverse=True)
    return (_split(frames, assignment, fold, len(names)) for fold in range(len(names)))


_KEEP, _CUT = -1, -2


def _assign(frames: Frames, count: int) -> tuple[np.ndarray, str]:
    """Each utterance's fold; or that it is always trained on, or cut into one part a fold."""
    assignment, kinds = np.full(len(frames.lengths), _KEEP), Counter[str]()
    order = np.argsort(frames.speakers, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(frames.speakers[order])) + 1):
        origins = frames.origins[rows]
        for origin, unit in UNITS.items():
            later = origins[origin].max() - origins[origin]
            ranks = np.unique(later, return_inverse=True)[1]
            if ranks.any() and np.ptp(origins["audio"]):
                assignment[rows] = count - 1 - ranks * count // (ranks.max() + 1)
                kinds[unit] += 1
                break
        else:
            longest = rows[frames.lengths[rows].argmax()]
            if frames.lengths[longest] >= 2 * GAP * count:
                assignment[longest] = _CUT
                kinds[
                    "the end of the file" if count == HOLD_OUT_ONE_IN else "parts of the file"
                ] += 1
    words = [unit if len(kinds) == 1 else f"{unit} for {n}" for unit, n in kinds.most_common()]
    return assignment, ", ".join(words)


def _split(frames: Frames, assignment: np.ndarray, fold: int, count: int) -> Split:
    whole, cut, audio = frames.spans, assignment == _CUT, frames.origins["audio"]
    tested = (assignment == fold) | cut
    begin = np.where(cut, frames.lengths * fold // count, 0)
    end = np.where(cut, frames.lengths * (fold + 1) // count, frames.lengths)
    before = Spans(whole.rows, whole.begin, begin - GAP).where(cut)
    after = Spans(whole.rows, end + GAP, whole.end).where(cut)
    apart = whole.where(~np.isin(audio, audio[tested]))
    train = Spans(*map(np.concatenate, zip(before, after, apart, strict=True)))
    train = train.where(np.argsort(train.rows, kind="stable"))
    return Split(train.where(train.end > train.begin), Spans(whole.rows, begin, end).where(tested))
