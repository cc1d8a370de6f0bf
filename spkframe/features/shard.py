"""A shard of frames, and the work that is done where one lies."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spkframe.base.files import cache_folder
from spkframe.features.engine import Engine
from spkframe.features.frontend import FEATURE_HOP_SECONDS, TimedFrames
from spkframe.numerics.array_tiles import CheapestTiles
from spkframe.numerics.statistics import Statistics
from spkframe.numerics.tiles import Bank, Tiles

BLOCK = 2048
"""Frames handled at once where NumPy makes temporaries."""
HELD_AT_ONCE = 1 << 20
"""Most numbers in the summaries of the utterances that are worked on together."""
TRAITS = np.dtype([("seconds", float), ("condition", int), ("narrow", bool)])


def traits_of(
    seconds: ArrayLike, conditions: ArrayLike = 0, narrow: ArrayLike = False
) -> np.ndarray:
    traits = np.empty(np.shape(seconds), TRAITS)
    traits["seconds"], traits["condition"], traits["narrow"] = seconds, conditions, narrow
    return traits


def shortened(traits: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The traits of these shares of the utterances."""
    return traits_of(traits["seconds"] * shares, traits["condition"], traits["narrow"])


class WithTraits:
    """What is known of each utterance besides its frames and its speaker."""

    lengths: np.ndarray
    traits: np.ndarray

    @property
    def spans(self) -> Spans:
        """Every utterance, whole."""
        return Spans(np.arange(len(self.lengths)), np.zeros_like(self.lengths), self.lengths)

    @property
    def seconds(self) -> np.ndarray:
        """Of speech in each utterance."""
        return self.traits["seconds"]

    @property
    def conditions(self) -> np.ndarray:
        """For each utterance, 0 if it is as recorded, else the augmenter's condition, from 1."""
        return self.traits["condition"]

    @property
    def narrow(self) -> np.ndarray:
        """Whether each utterance lacks the upper band, as a call does."""
        return self.traits["narrow"]


@dataclass(frozen=True, eq=False)
class Shard(WithTraits):
    """Some utterances, one after another."""

    values: np.ndarray
    """Frames × dimensions."""
    lengths: np.ndarray
    """Frames in each utterance."""
    speakers: np.ndarray
    """The number of each utterance's speaker."""
    tiles: Tiles = field(default_factory=Tiles)
    traits: np.ndarray = field(default_factory=lambda: np.empty(0, TRAITS))
    """A `TRAITS` record for each utterance. Left out, they are clean, with 100 frames a second."""
    times: np.ndarray | None = None
    """Frames × 2: each frame's start and end in its recording, in seconds, if they are known."""

    def __post_init__(self) -> None:
        if len(self.traits) != len(self.lengths):
            object.__setattr__(self, "traits", traits_of(FEATURE_HOP_SECONDS * self.lengths))

    @classmethod
    def of(
        cls, spoken: Sequence[TimedFrames], speakers: ArrayLike = 0, conditions: ArrayLike = 0
    ) -> Shard:
        """Utterances in memory, for a job that may be too small to load compiled code for."""
        values, times, seconds, narrow = zip(*spoken, strict=True)
        lengths, traits = np.array([*map(len, values)]), traits_of(seconds, conditions, narrow)
        labels = np.zeros_like(lengths) + speakers
        return cls(
            np.concatenate(values), lengths, labels, CheapestTiles(), traits, np.concatenate(times)
        )

    def rows(self, rows: slice) -> Shard:
        """Some neighbouring utterances, without copying their frames."""
        frames = slice(self.starts[rows][0], (self.starts[rows] + self.lengths[rows])[-1])
        return Shard(
            self.values[frames],
            self.lengths[rows],
            self.speakers[rows],
            copy(self.tiles),
            self.traits[rows],
            None if self.times is None else self.times[frames],
        )

    def parts(self, width: int) -> Iterator[Shard]:
        """A few utterances at a time, so that `width` numbers for each take little memory."""
        step = max(8, HELD_AT_ONCE // width)
        for first in range(0, len(self.lengths), step):
            yield self.rows(slice(first, first + step))

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def runs(self) -> tuple[np.ndarray, np.ndarray]:
        """The speakers present, and their runs of frames as `Tiles.accumulate` takes them."""
        runs = speaker_runs(self.lengths, self.speakers)
        present, slots = np.unique(runs[:, 2], return_inverse=True)
        return present, np.column_stack([runs, slots])

    @cached_property
    def energies(self) -> np.ndarray:
        """Σ|x|² of each utterance."""
        squares = np.einsum("nd,nd->n", self.values, self.values)
        return np.add.reduceat(squares, self.starts, dtype=np.float64)

    def blocks(self) -> Iterator[np.ndarray]:
        return (self.values[at : at + BLOCK] for at in range(0, len(self.values), BLOCK))

    def by_speaker(self) -> Iterator[tuple[int, Shard]]:
        """Each speaker, and a shard in which they are speaker 0."""
        present, runs = self.runs
        for speaker in present.tolist():
            own = [self.values[start:stop] for start, stop, *_ in runs[runs[:, 2] == speaker]]
            lengths, traits = (
                each[self.speakers == speaker] for each in (self.lengths, self.traits)
            )
            yield speaker, Shard(np.concatenate(own), lengths, 0 * lengths, traits=traits)

    def score(self, bank: Bank) -> np.ndarray:
        """Utterances × mixtures."""
        return self.tiles.score(self.values, self.lengths, bank)

    def statistics(self, bank: Bank, weights: np.ndarray | None = None) -> Statistics:
        """The E-step of each utterance under its speaker's mixture; `weights` are by frame."""
        present, runs = self.runs
        log_likelihoods, *sums = self.tiles.accumulate(self.values, runs, bank, weights)
        return Statistics(log_likelihoods.sum(), present, *sums)


class Spans(NamedTuple):
    """Stretches of utterances, in frames, in ascending order of utterance."""

    rows: np.ndarray
    begin: np.ndarray
    end: np.ndarray

    def where(self, kept: np.ndarray | slice) -> Spans:
        return Spans(*(column[kept] for column in self))

    def cut(self, length: ArrayLike) -> Spans:
        """Each in equal segments of about `length` frames, which may differ from span to span."""
        counts = np.maximum(1, np.rint((self.end - self.begin) / length).astype(int))
        rows, begin, end, count = (np.repeat(column, counts) for column in (*self, counts))
        index = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
        edges = (begin + (end - begin) * (index + side) // count for side in (0, 1))
        return Spans(rows, *edges)


def speaker_runs(lengths: np.ndarray, speakers: np.ndarray) -> np.ndarray:
    """A row of (first frame, frame after the last, speaker) for each turn of one speaker."""
    lasts = np.flatnonzero(np.diff(speakers, append=-2))
    stops = np.cumsum(lengths)[lasts]
    return np.column_stack([[0, *stops[:-1]], stops, speakers[lasts]])


def merged(shards: list[Shard]) -> Shard:
    columns = zip(
        *((each.values, each.lengths, each.speakers, each.traits) for each in shards), strict=True
    )
    values, lengths, speakers, traits = map(np.concatenate, columns)
    return Shard(values, lengths, speakers, traits=traits)


def joined(blocks: Iterable[np.ndarray], on_disk: bool) -> np.ndarray:
    """Blocks of rows as one array, in memory or mapped from a temporary file."""
    if not on_disk:
        return np.concatenate(list(blocks))
    with tempfile.TemporaryFile(dir=cache_folder("features")) as file:
        for block in blocks:
            file.write(np.ascontiguousarray(block).data)
        file.flush()
        return np.asarray(np.memmap(file, block.dtype, "r")).reshape(-1, block.shape[1])


def encoded(encoder: Callable, on_disk: bool, engine: Engine, shard: Shard) -> Shard:
    values = joined(map(encoder, shard.blocks()), on_disk)
    return replace(shard, values=values, tiles=engine.tiles())


def thinned_out(step: int, offset: int, on_disk: bool, engine: Engine, shard: Shard) -> Shard:
    ends = (np.cumsum(shard.lengths) - offset + step - 1) // step
    values = joined([shard.values[offset::step]], on_disk)
    return Shard(values, np.diff(ends, prepend=0), shard.speakers, engine.tiles(), shard.traits)


def selected(
    on_disk: bool, engine: Engine, shard: Shard, spans: Spans, speakers: np.ndarray
) -> Shard:
    """The spans, whose rows count from the shard's first utterance, as utterances."""
    begin, end = (shard.starts[spans.rows] + edge for edge in (spans.begin, spans.end))
    adjoining = np.array_equal(begin[1:], end[:-1])

    def kept(by_frame: np.ndarray) -> np.ndarray:
        if adjoining:
            return by_frame[begin[0] : end[-1]]
        return joined((by_frame[a:b] for a, b in zip(begin, end, strict=True)), on_disk)

    traits = shortened(shard.traits[spans.rows], (end - begin) / shard.lengths[spans.rows])
    times = None if shard.times is None else kept(shard.times)
    return Shard(kept(shard.values), end - begin, speakers, engine.tiles(), traits, times)


def times_of(shard: Shard, spans: Spans) -> np.ndarray:
    """Spans × 2: when each starts and ends in its recording. Its own ends are without limit."""
    assert shard.times is not None
    firsts, lengths = shard.starts[spans.rows], shard.lengths[spans.rows]
    start = np.where(spans.begin > 0, shard.times[firsts + spans.begin, 0], -np.inf)
    end = np.where(spans.end < lengths, shard.times[firsts + spans.end - 1, 1], np.inf)
    return np.column_stack([start, end])


def frames_within(shard: Shard, spans: Spans, times: np.ndarray) -> np.ndarray:
    """Spans × 2: the first frame that lies wholly in its times, and the one after the last."""
    assert shard.times is not None
    edges = []
    for row, (start, end) in zip(spans.rows, times, strict=True):
        starts, ends = shard.times[shard.starts[row] :][: shard.lengths[row]].T
        edges.append((starts.searchsorted(start), ends.searchsorted(end, "right")))
    return np.array(edges)
