"""Baum-Welch statistics up to full second order, of the whole band and of the telephone band."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spkframe import Bank, FullKernels, Mixture, Shard, Stored
from spkframe_plugins.models.alignment import aligned

COPY_STEP = 3
"""One frame in this many of a degraded copy is used, so that clean speech keeps the most say."""


@dataclass(frozen=True)
class Aligners(Stored):
    """Small mixtures that share frames out among their kernels."""

    mixtures: Mixture
    """Diagonal, as the speakers of one GMM."""
    view: np.ndarray | None = None
    """Dimensions × kept: what a call keeps of a frame. With it there are two bands, else one."""

    @cached_property
    def banks(self) -> list[Bank]:
        """For each band, the mixtures, with the full terms to collect."""
        whole = self.mixtures.bank
        whole = replace(whole, terms=FullKernels.standard(int(whole.terms.max())).terms)
        narrow = None if self.view is None else self.mixtures.marginal(self.view)
        return [whole, narrow.bank] if narrow else [whole]

    @cached_property
    def edges(self) -> list[int]:
        """Where each band's numbers begin in a summary, and where the last's end."""
        return np.cumsum(
            [0, *(len(bank.natural) * len(bank.terms) for bank in self.banks)]
        ).tolist()

    def bands(self, summaries: np.ndarray) -> list[np.ndarray]:
        """Views of … × width as … × kernels × terms, one for each band."""
        return [
            summaries[..., start:stop].reshape(
                *summaries.shape[:-1], len(bank.natural), len(bank.terms)
            )
            for bank, start, stop in zip(self.banks, self.edges, self.edges[1:], strict=False)
        ]

    def summaries(self, shard: Shard, slots: np.ndarray) -> np.ndarray:
        """Slots × width: the moments of the utterances, added up in each one's slot.

        With two bands, the whole takes no calls, and the telephone band no wide-band copies.
        """
        summaries = np.zeros((slots.max() + 1, self.edges[-1]), np.float32)
        wide = ~shard.narrow | (self.view is None)
        used = [wide, shard.narrow | (shard.conditions == 0)]
        for band, (moments, bank) in enumerate(zip(self.bands(summaries), self.banks, strict=True)):
            if len(rows := np.flatnonzero(used[band])):
                frames, ends = _thinned(shard, rows)
                frames = frames @ self.view if band else frames
                runs = np.column_stack([[0, *ends[:-1]], ends, slots[rows]])
                sums = aligned(copy(shard.tiles), frames, bank, runs).private
                moments[: len(sums)] = sums
        return summaries

    def by_speaker_and_condition(self, shard: Shard) -> tuple[np.ndarray, np.ndarray]:
        """The (speaker, condition) pairs that are present, and a summary of each."""
        labels = np.column_stack([shard.speakers, shard.conditions])
        pairs, slots = np.unique(labels, axis=0, return_inverse=True)
        return pairs, self.summaries(shard, slots.ravel())


def _thinned(shard: Shard, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The frames that are used of these utterances, and where each utterance ends among them."""
    if len(rows) == len(shard.lengths) and not shard.conditions.any():
        return shard.values, shard.starts + shard.lengths
    steps = np.where(shard.conditions, COPY_STEP, 1)
    used = [shard.values[shard.starts[row] :][: shard.lengths[row] : steps[row]] for row in rows]
    return np.concatenate(used), np.cumsum([*map(len, used)])
