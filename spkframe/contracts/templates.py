"""Models that summarise utterances, make templates of summaries, and compare the two."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spkframe.base.errors import SpkframeError
from spkframe.contracts.model import Model
from spkframe.features.frames import Frames
from spkframe.features.shard import Shard


@dataclass(frozen=True)
class TemplateModel(Model):
    """Scoring, enrolment, trials and clustering are written once, on its three methods.

    A subclass's own fields hold what all speakers share, which enrolment never changes.
    """

    summaries: np.ndarray
    """Speakers × conditions × width: the sums of their utterances' summaries.

    Conditions past the last are added to the first, so a model with one pools them all.
    """
    templates: np.ndarray
    """Speakers × any shape: what `make_templates` made of `summaries`."""

    @abstractmethod
    def summarise(self, shard: Shard) -> np.ndarray:
        """Utterances × width. The summaries of an utterance's parts add up to its own."""

    @abstractmethod
    def make_templates(self, summaries: np.ndarray) -> np.ndarray:
        """A template for each of speakers × conditions × width. A condition may be all zeros."""

    def make_probes(self, summaries: np.ndarray) -> np.ndarray:
        """A row for each of utterances × width: the work on a test that no speaker affects."""
        return summaries

    @abstractmethod
    def compare(self, probes: np.ndarray, templates: np.ndarray) -> np.ndarray:
        """Probes × templates: scores per frame, each from its own pair alone."""

    def embed(self, summaries: np.ndarray) -> np.ndarray:
        """Utterances × dimensions: vectors whose cosines tell how alike the voices are."""
        raise SpkframeError("this model makes no embeddings; use a pretrained or i-vector model")

    @property
    def size(self) -> int:
        return self.templates.size

    @property
    def is_density(self) -> bool:
        return False

    def scores(self, shard: Shard) -> np.ndarray:
        means = [
            self.compare(self.make_probes(self.summarise(part)), self.templates)
            for part in shard.parts(self.summaries.shape[2])
        ]
        return np.vstack(means) * shard.lengths[:, None]

    def pooled(self, shard: Shard) -> tuple[np.ndarray, np.ndarray]:
        """The shard's speakers, and the sums of their summaries: speakers × conditions × width."""
        speakers, (_, conditions, width) = np.unique(shard.speakers), self.summaries.shape
        sums = np.zeros((len(speakers), conditions, width), self.summaries.dtype)
        for part in shard.parts(width):
            slots = np.where(part.conditions < conditions, part.conditions, 0)
            rows = speakers.searchsorted(part.speakers)
            for row, slot, summary in zip(rows, slots, self.summarise(part), strict=True):
                sums[row, slot] += summary
        return speakers, sums

    def enrol(self, shard: Shard) -> Self:
        return self.with_summaries(*self.pooled(shard))

    def with_frames(self, frames: Frames) -> Self:
        """Like `enrol`, for shards wherever the engine keeps them."""
        speakers = np.unique(frames.speakers)
        sums = np.zeros((len(speakers), *self.summaries.shape[1:]), self.summaries.dtype)
        for present, own in frames.map(self.pooled):
            sums[speakers.searchsorted(present)] += own
        return self.with_summaries(speakers, sums)

    def merged(self, source: int, target: int) -> Self:
        return self.with_summaries(np.array([target]), self.summaries[[source]])

    def with_summaries(self, speakers: np.ndarray, sums: np.ndarray) -> Self:
        """With these sums added to these speakers, each named once; some may be new."""
        count = max(len(self.summaries), speakers.max() + 1)
        summaries, templates = _grown(self.summaries, count), _grown(self.templates, count)
        summaries[speakers] += sums
        templates[speakers] = self.make_templates(summaries[speakers])
        return replace(self, summaries=summaries, templates=templates)

    def only(self, speakers: np.ndarray) -> Self:
        return replace(self, summaries=self.summaries[speakers], templates=self.templates[speakers])


def _grown(table: np.ndarray, rows: int) -> np.ndarray:
    grown = np.zeros((rows, *table.shape[1:]), table.dtype)
    grown[: len(table)] = table
    return grown
