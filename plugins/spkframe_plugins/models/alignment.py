"""Statistics under a background model's alignment, which is the same for every speaker."""

from collections.abc import Iterator

import numpy as np

from spkframe import Bank, Shard, Statistics, Sums, Tiles

HELD_AT_ONCE = 1 << 20
"""Moments of utterances."""


def aligned(tiles: Tiles, frames: np.ndarray, bank: Bank, runs: np.ndarray) -> Sums:
    """Each (start, stop, slot) under all of the bank's mixtures, whose kernels are put in a row."""
    mixtures, slots = len(bank.log_weights), runs[:, 2].max() + 1
    starts, stops, own = runs.repeat(mixtures, axis=0).T
    each = np.tile(np.arange(mixtures), len(runs))
    sums = tiles.accumulate(
        frames, np.column_stack([starts, stops, each, own * mixtures + each]), bank
    )
    return Sums(
        sums.log_likelihoods.reshape(slots, -1).mean(1),
        sums.counts.reshape(slots, -1),
        sums.shared,
        sums.private.reshape(slots, -1, len(bank.terms)),
    )


def by_speaker(bank: Bank, shard: Shard) -> Statistics:
    present, runs = shard.runs
    _, counts, shared, private = aligned(shard.tiles, shard.values, bank, runs[:, [0, 1, 3]])
    return Statistics(0.0, present, counts, shared, private.astype(bank.precision))


def by_utterance(bank: Bank, shard: Shard) -> Iterator[Sums]:
    """A few utterances at a time."""
    step = max(8, HELD_AT_ONCE // (len(bank.natural) * len(bank.terms)))
    for first in range(0, len(shard.lengths), step):
        starts, lengths = shard.starts[first : first + step], shard.lengths[first : first + step]
        yield aligned(
            shard.tiles,
            shard.values,
            bank,
            np.column_stack([starts, starts + lengths, np.arange(len(starts))]),
        )


def added(table: np.ndarray, speakers: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A table of speakers' statistics with these added, and grown if some are new."""
    grown = np.zeros((max(len(table), speakers.max() + 1), *table.shape[1:]), table.dtype)
    grown[: len(table)] = table
    grown[speakers] += rows
    return grown
