"""A shard of frames, and the work that is done where one lies."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spkframe.base.files import cache_folder
from spkframe.features.engine import Engine
from spkframe.numerics.statistics import Statistics
from spkframe.numerics.tiles import Bank, Tiles

BLOCK = 2048
"""Frames handled at once where NumPy makes temporaries."""


@dataclass(frozen=True, eq=False)
class Shard:
    """Some utterances, one after another."""

    values: np.ndarray
    """Frames × dimensions."""
    lengths: np.ndarray
    speakers: np.ndarray
    tiles: Tiles = field(default_factory=Tiles)

    @property
    def conditions(self) -> np.ndarray:
        return np.zeros_like(self.lengths)

    def parts(self, width: int) -> Iterator[Shard]:
        yield self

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
            lengths = self.lengths[self.speakers == speaker]
            yield speaker, Shard(np.concatenate(own), lengths, np.zeros_like(lengths))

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

    def cut(self, length: int) -> Spans:
        """Each in equal pieces of about `length` frames."""
        pieces = np.maximum(1, np.rint((self.end - self.begin) / length).astype(int))
        rows, begin, end, count = (np.repeat(column, pieces) for column in (*self, pieces))
        index = np.arange(len(rows)) - np.repeat(np.cumsum(pieces) - pieces, pieces)
        edges = (begin + (end - begin) * (index + side) // count for side in (0, 1))
        return Spans(rows, *edges)


def speaker_runs(lengths: np.ndarray, speakers: np.ndarray) -> np.ndarray:
    """A row of (first frame, frame after the last, speaker) for each turn of one speaker."""
    lasts = np.flatnonzero(np.diff(speakers, append=-2))
    stops = np.cumsum(lengths)[lasts]
    return np.column_stack([[0, *stops[:-1]], stops, speakers[lasts]])


def merged(shards: list[Shard]) -> Shard:
    columns = zip(*((shard.values, shard.lengths, shard.speakers) for shard in shards), strict=True)
    values, lengths, speakers = map(np.concatenate, columns)
    return Shard(values, lengths, speakers)


def _joined(blocks: Iterable[np.ndarray], on_disk: bool) -> np.ndarray:
    if not on_disk:
        return np.concatenate(list(blocks))
    with tempfile.TemporaryFile(dir=cache_folder("features")) as file:
        for block in blocks:
            file.write(np.ascontiguousarray(block).data)
        file.flush()
        return np.asarray(np.memmap(file, block.dtype, "r")).reshape(-1, block.shape[1])


def encoded(encoder: Callable, on_disk: bool, engine: Engine, shard: Shard) -> Shard:
    values = _joined(map(encoder, shard.blocks()), on_disk)
    return Shard(values, shard.lengths, shard.speakers, engine.tiles())


def thinned_out(step: int, offset: int, on_disk: bool, engine: Engine, shard: Shard) -> Shard:
    ends = (np.cumsum(shard.lengths) - offset + step - 1) // step
    values = _joined([shard.values[offset::step]], on_disk)
    return Shard(values, np.diff(ends, prepend=0), shard.speakers, engine.tiles())


def selected(
    on_disk: bool, engine: Engine, shard: Shard, spans: Spans, first: int, speakers: np.ndarray
) -> Shard:
    begin, end = (shard.starts[spans.rows - first] + edge for edge in (spans.begin, spans.end))
    if np.array_equal(begin[1:], end[:-1]):
        values = shard.values[begin[0] : end[-1]]
    else:
        values = _joined((shard.values[a:b] for a, b in zip(begin, end, strict=True)), on_disk)
    return Shard(values, end - begin, speakers, engine.tiles())
