"""Frames in shards, with their utterance boundaries and speakers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from spkframe.features.engine import Engine
from spkframe.features.shard import (
    Shard,
    Spans,
    WithTraits,
    encoded,
    frames_within,
    merged,
    selected,
    shortened,
    thinned_out,
    times_of,
)

T = TypeVar("T")
IN_MEMORY = 1 << 25
"""Frames with more values than this are kept on disk."""
SMALL_SHARD = 4000
"""Frames whose E-step takes little longer than handing them to a thread."""
MOST_SHARDS = 32
"""Each shard on disk holds a file open."""
ORIGINS = np.dtype([("session", int), ("file", int), ("audio", int)])
"""Numbers that utterances share if they are of one session, of one file, or of the same audio."""


class Copies(NamedTuple):
    frames: Frames
    originals: np.ndarray
    """For each copy, the row of the utterance that it was made from."""


@dataclass(frozen=True, eq=False)
class Frames(WithTraits):
    """Shards wherever the engine keeps them, and a table of their utterances."""

    shards: list[Any]
    sizes: np.ndarray
    """Utterances in each shard."""
    lengths: np.ndarray
    speakers: np.ndarray
    """Each utterance's index into `names`."""
    origins: np.ndarray
    """An `ORIGINS` record for each utterance."""
    names: tuple[str, ...]
    dims: int
    engine: Engine
    traits: np.ndarray
    """A `TRAITS` record for each utterance."""
    copies: Callable[[], Copies | None] | None = None
    """Gives the degraded copies of these utterances. It is a call, as tests never need them."""

    @classmethod
    def of(
        cls, utterances: Sequence[np.ndarray], speakers: ArrayLike, engine: Engine | None = None
    ) -> Frames:
        """Frames from arrays in memory."""
        engine, lengths = engine or Engine(), np.array([len(frames) for frames in utterances])
        labels = np.asarray(speakers)
        whole = Shard(np.concatenate(utterances), lengths, labels)
        shards, sizes = _placed(whole, 5 * SMALL_SHARD, engine)
        names, dims = tuple(map(str, range(labels.max() + 1))), utterances[0].shape[1]
        origins = np.array([(0, row, row) for row in range(len(lengths))], ORIGINS)
        return cls(shards, sizes, lengths, labels, origins, names, dims, engine, whole.traits)

    @cached_property
    def count(self) -> int:
        """Frames in all."""
        return int(self.lengths.sum())

    @cached_property
    def per_speaker(self) -> np.ndarray:
        """Frames of each speaker."""
        return np.bincount(self.speakers, self.lengths, len(self.names)).astype(int)

    def map(self, function: Callable[[Shard], T]) -> Iterator[T]:
        """The function's result on each shard, in order."""
        return self.engine.map(function, self.shards)

    def total(self, function: Callable[[Shard], Any]) -> Any:
        """The sum of the function's results on the shards."""
        return _pairwise_sum(list(self.map(function)))

    def gather(self) -> Shard:
        """Every frame, in this process's memory."""
        return merged(list(self.map(_same)))

    def encoded(self, encoder: Callable[[np.ndarray], np.ndarray]) -> Frames:
        """In a model's units, and without copies."""
        dims = encoder(self.sample(1)).shape[1]
        encode = partial(encoded, encoder, self.count * dims > IN_MEMORY, self.engine)
        return replace(self, shards=self.engine.place(encode, self.shards), dims=dims, copies=None)

    def select(
        self, spans: Spans, speakers: np.ndarray | None = None, names: Sequence[str] | None = None
    ) -> Frames:
        """These spans as utterances, with other speakers and names if given."""
        speakers = self.speakers[spans.rows] if speakers is None else speakers
        lengths = spans.end - spans.begin
        on_disk = lengths.sum() * self.dims > IN_MEMORY
        shards, local, own = self._by_shard(spans, speakers)
        chosen = Frames(
            self.engine.place(partial(selected, on_disk, self.engine), shards, local, own),
            np.array([*map(len, own)], int),
            lengths,
            speakers,
            self.origins[spans.rows],
            tuple(names or self.names),
            self.dims,
            self.engine,
            shortened(self.traits[spans.rows], lengths / self.lengths[spans.rows]),
        )
        return replace(
            chosen, copies=self.copies and cache(partial(self._copies_of, spans, chosen))
        )

    def cut(self, seconds: float) -> Spans:
        """Every utterance in equal segments of about this much speech."""
        return self.spans.cut(np.maximum(1, seconds * self.lengths / self.seconds).round(6))

    def with_copies(self) -> Frames:
        """These utterances and then their degraded copies, which `conditions` tells apart."""
        if not (copies := self.copies and self.copies()):
            return self
        degraded, originals = copies
        return replace(
            self,
            shards=[*self.shards, *degraded.shards],
            sizes=np.append(self.sizes, degraded.sizes),
            lengths=np.append(self.lengths, degraded.lengths),
            speakers=np.append(self.speakers, self.speakers[originals]),
            origins=np.append(self.origins, self.origins[originals]),
            traits=np.concatenate([self.traits, degraded.traits]),
            copies=None,
        )

    def clean(self) -> Frames:
        """Only the utterances as they were recorded."""
        if self.conditions.any():
            return self.select(self.spans.where(self.conditions == 0))
        return replace(self, copies=None)

    def _copies_of(self, spans: Spans, chosen: Frames) -> Copies | None:
        """The parts of the copies that were made from these spans, which are `chosen`'s rows."""
        if not (copies := self.copies and self.copies()):
            return None
        degraded, originals = copies
        firsts = spans.rows.searchsorted(originals)
        counts = spans.rows.searchsorted(originals, "right") - firsts
        parts = degraded.spans.where(np.arange(len(counts)).repeat(counts))
        sources = np.arange(counts.sum()) + (firsts - np.cumsum(counts) + counts).repeat(counts)
        if len(sources) and (chosen.lengths < self.lengths[spans.rows]).any():
            times = np.vstack(list(self.engine.map(times_of, *self._by_shard(spans))))
            edges = self.engine.map(frames_within, *degraded._by_shard(parts, times[sources]))
            parts = Spans(parts.rows, *np.vstack(list(edges)).T)
        if not (kept := parts.end > parts.begin).any():
            return None
        speakers = chosen.speakers[sources[kept]]
        return Copies(degraded.select(parts.where(kept), speakers, chosen.names), sources[kept])

    def _by_shard(self, spans: Spans, *columns: np.ndarray) -> list[list[Any]]:
        """The shards that the spans lie in, the spans of each, and their rows of each column."""
        firsts = np.cumsum(self.sizes) - self.sizes
        edges = np.append(spans.rows.searchsorted(firsts), len(spans.rows))
        parts = {n: slice(edges[n], edges[n + 1]) for n in np.flatnonzero(np.diff(edges))}
        local = [
            Spans(spans.rows[part] - firsts[n], spans.begin[part], spans.end[part])
            for n, part in parts.items()
        ]
        by_column = ([column[part] for part in parts.values()] for column in columns)
        return [[self.shards[n] for n in parts], local, *by_column]

    def of_speakers(self, kept: np.ndarray) -> Frames:
        """Only these speakers, who are numbered anew in ascending order."""
        spans = self.spans.where(np.isin(self.speakers, kept))
        speakers = kept.searchsorted(self.speakers[spans.rows])
        return self.select(spans, speakers, [self.names[speaker] for speaker in kept])

    def every(self, step: int, offset: int) -> Frames:
        """One frame in `step`, in fewer shards if handling small ones would cost the most."""
        thin = partial(thinned_out, step, offset, self.count * self.dims > IN_MEMORY, self.engine)
        if self.count > step * SMALL_SHARD * len(self.shards):
            shards = self.engine.place(thin, self.shards)
            return replace(
                self, shards=shards, lengths=np.concatenate(list(self.engine.map(_lengths, shards)))
            )
        whole = merged(list(self.map(thin)))
        shards, sizes = _placed(whole, 3 * SMALL_SHARD, self.engine)
        return replace(self, shards=shards, sizes=sizes, lengths=whole.lengths)

    def named(self, names: Iterable[str]) -> Frames:
        return replace(self, names=tuple(names))

    def pooled(self) -> Frames:
        """As if one speaker had said everything."""
        return self.select(self.spans, np.zeros_like(self.speakers), ["all speakers"])

    def sample(self, limit: int) -> np.ndarray:
        """At most `limit` frames, evenly spaced."""
        return self._at(_evenly(self.count, limit))

    def samples_by_speaker(self, speakers: Iterable[int], limit: int) -> list[np.ndarray]:
        """At most `limit` frames of each, evenly spaced."""
        ends, positions = np.cumsum(self.lengths), []
        for speaker in speakers:
            rows = np.flatnonzero(self.speakers == speaker)
            own_ends = np.cumsum(self.lengths[rows])
            within = _evenly(own_ends[-1], limit)
            positions.append(
                within + (ends[rows] - own_ends)[own_ends.searchsorted(within, "right")]
            )
        return np.split(self._at(np.concatenate(positions)), np.cumsum([*map(len, positions)])[:-1])

    def _at(self, positions: np.ndarray) -> np.ndarray:
        order = np.argsort(positions, kind="stable")
        firsts = (np.cumsum(self.lengths) - self.lengths)[np.cumsum(self.sizes) - self.sizes]
        parts = np.split(positions[order], positions[order].searchsorted(firsts[1:]))
        local = [part - first for part, first in zip(parts, firsts, strict=True)]
        found = np.concatenate(list(self.engine.map(_take, self.shards, local)))
        return found if (np.diff(order) > 0).all() else found[np.argsort(order)]


def balanced_batches(sizes: np.ndarray, unit: int) -> list[slice]:
    """Neighbours grouped into shards of about `unit` or less, whatever the number of cores."""
    count = min(MOST_SHARDS, 1 << int(sizes.sum() // unit).bit_length())
    middles = np.cumsum(sizes) - sizes / 2
    cuts = middles.searchsorted(np.arange(1, count) * sizes.sum() / count).tolist()
    return [slice(*pair) for pair in pairwise(sorted({0, *cuts, len(sizes)}))]


def _placed(whole: Shard, unit: int, engine: Engine) -> tuple[list[Any], np.ndarray]:
    """Shards of about `unit` frames or fewer, and the number of utterances in each."""
    batches = balanced_batches(whole.lengths, unit)
    shards = [replace(whole.rows(rows), tiles=engine.tiles()) for rows in batches]
    return engine.place(_same, shards), np.array([len(shard.lengths) for shard in shards])


def _evenly(count: int, limit: int) -> np.ndarray:
    return np.arange(min(count, limit)) * count // min(count, limit)


def _pairwise_sum(parts: list[Any]) -> Any:
    half = len(parts) // 2
    return _pairwise_sum(parts[:half]) + _pairwise_sum(parts[half:]) if half else parts[0]


def _same(shard: Shard) -> Shard:
    return shard


def _lengths(shard: Shard) -> np.ndarray:
    return shard.lengths


def _take(shard: Shard, positions: np.ndarray) -> np.ndarray:
    return shard.values.take(positions, axis=0)
