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
            summaries[..., start:stop].reshape(*summaries.shape[:-1], -1, len(bank.terms))
            for bank, start, stop in zip(self.banks, self.edges, self.edges[1:], strict=False)
        ]

    def summaries(self, shard: Shard, slots: np.ndarray) -> np.ndarray:
        """Slots × width: the moments of the utterances, added up in each one's slot.

        Narrow-band utterances add nothing to the whole band, if there are two.
        """
        summaries = np.zeros((slots.max() + 1, self.edges[-1]), np.float32)
        whole, *narrow = self.bands(summaries)
        frames, ends = _thinned(shard)
        runs = np.column_stack([[0, *ends[:-1]], ends, slots])
        tiles, wide = copy(shard.tiles), runs[~shard.narrow] if narrow else runs
        if len(wide):
            whole[: wide[:, 2].max() + 1] = aligned(tiles, frames, self.banks[0], wide).private
        if narrow:
            narrow[0][:] = aligned(tiles, frames @ self.view, self.banks[1], runs).private
        return summaries

    def by_speaker_and_condition(self, shard: Shard) -> tuple[np.ndarray, np.ndarray]:
        """The (speaker, condition) pairs that are present, and a summary of each."""
        labels = np.column_stack([shard.speakers, shard.conditions])
        pairs, slots = np.unique(labels, axis=0, return_inverse=True)
        return pairs, self.summaries(shard, slots.ravel())


def _thinned(shard: Shard) -> tuple[np.ndarray, np.ndarray]:
    """The frames that are used, and where each utterance ends among them."""
    if not shard.conditions.any():
        return shard.values, shard.starts + shard.lengths
    steps = np.where(shard.conditions, COPY_STEP, 1)
    utterances = np.split(shard.values, shard.starts[1:])
    used = [own[::step] for own, step in zip(utterances, steps, strict=True)]
    return np.concatenate(used), np.cumsum([*map(len, used)])
