"""Frames in shards, with their utterance boundaries and speakers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from spkframe.features.engine import Engine
from spkframe.features.shard import Shard, Spans, encoded, merged, selected, thinned_out

T = TypeVar("T")
IN_MEMORY = 1 << 25
"""Frames with more values than this are kept on disk."""
SMALL_SHARD = 4000
"""Frames whose E-step takes little longer than handing them to a thread."""
MOST_SHARDS = 32
"""Each shard on disk holds a file open."""


@dataclass(frozen=True, eq=False)
class Frames:
    """Shards wherever the engine keeps them, and a table of their utterances."""

    shards: list[Any]
    sizes: np.ndarray
    """Utterances in each shard."""
    lengths: np.ndarray
    speakers: np.ndarray
    """Each utterance's index into `names`."""
    origins: np.ndarray
    """Utterances × 3: numbers for each one's session, its file, and the audio that it shares."""
    names: tuple[str, ...]
    dims: int
    engine: Engine

    @classmethod
    def of(
        cls, utterances: Sequence[np.ndarray], speakers: ArrayLike, engine: Engine | None = None
    ) -> Frames:
        """Frames from arrays in memory."""
        engine, lengths = engine or Engine(), np.array([len(frames) for frames in utterances])
        labels = np.asarray(speakers)
        shards, sizes = _placed(
            Shard(np.concatenate(utterances), lengths, labels), 5 * SMALL_SHARD, engine
        )
        names, dims = tuple(map(str, range(labels.max() + 1))), utterances[0].shape[1]
        origins = np.arange(len(lengths))[:, None] * [0, 1, 1]
        return cls(shards, sizes, lengths, labels, origins, names, dims, engine)

    @cached_property
    def count(self) -> int:
        return int(self.lengths.sum())

    @cached_property
    def per_speaker(self) -> np.ndarray:
        return np.bincount(self.speakers, self.lengths, len(self.names)).astype(int)

    @property
    def spans(self) -> Spans:
        return Spans(np.arange(len(self.lengths)), np.zeros_like(self.lengths), self.lengths)

    def map(self, function: Callable[[Shard], T]) -> Iterator[T]:
        return self.engine.map(function, self.shards)

    def total(self, function: Callable[[Shard], Any]) -> Any:
        return _pairwise_sum(list(self.map(function)))

    def gather(self) -> Shard:
        """Every frame, in this process's memory."""
        return merged(list(self.map(_same)))

    def encoded(self, encoder: Callable[[np.ndarray], np.ndarray]) -> Frames:
        dims = encoder(self.sample(1)).shape[1]
        encode = partial(encoded, encoder, self.count * dims > IN_MEMORY, self.engine)
        return replace(self, shards=self.engine.place(encode, self.shards), dims=dims)

    def select(
        self, spans: Spans, speakers: np.ndarray | None = None, names: Sequence[str] | None = None
    ) -> Frames:
        """These spans as utterances, with other speakers and names if given."""
        speakers = self.speakers[spans.rows] if speakers is None else speakers
        lengths, firsts = spans.end - spans.begin, np.cumsum(self.sizes) - self.sizes
        edges = np.append(spans.rows.searchsorted(firsts), len(lengths))
        used = np.flatnonzero(np.diff(edges))
        parts = [slice(edges[index], edges[index + 1]) for index in used]
        shards = self.engine.place(
            partial(selected, lengths.sum() * self.dims > IN_MEMORY, self.engine),
            [self.shards[index] for index in used],
            [spans.where(part) for part in parts],
            firsts[used].tolist(),
            [speakers[part] for part in parts],
        )
        names, sizes = tuple(names or self.names), np.diff(edges)[used]
        origins = self.origins[spans.rows]
        return Frames(shards, sizes, lengths, speakers, origins, names, self.dims, self.engine)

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
    edges = np.unique(
        [0, *middles.searchsorted(np.arange(1, count) * sizes.sum() / count), len(sizes)]
    )
    return [slice(*pair) for pair in zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True)]


def _placed(whole: Shard, unit: int, engine: Engine) -> tuple[list[Any], np.ndarray]:
    """Shards of about `unit` frames or fewer, and the number of utterances in each."""
    batches = balanced_batches(whole.lengths, unit)
    parts = np.split(whole.values, [whole.starts[rows.start] for rows in batches[1:]])
    shards = [
        Shard(values, whole.lengths[rows], whole.speakers[rows], engine.tiles())
        for values, rows in zip(parts, batches, strict=True)
    ]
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
