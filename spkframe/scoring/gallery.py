"""Who is enrolled, and the fixed cohort that they are compared with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from spkframe.base.stored import Stored
from spkframe.contracts.model import Model
from spkframe.contracts.scorer import Evidence, Scorer
from spkframe.contracts.templates import TemplateModel
from spkframe.features.frames import Frames
from spkframe.features.narrow import NarrowBand, viewed
from spkframe.features.shard import Shard
from spkframe.numerics.array_tiles import CheapestTiles

NORMED_AT_ONCE = 4096
"""Speakers whose scores of the cohort are held together."""


@dataclass(frozen=True)
class CohortSpeech(Stored):
    """One utterance of each of the cohort's voices, in the model's units."""

    values: np.ndarray
    """Frames × dimensions, in any floating type."""
    lengths: np.ndarray

    @cached_property
    def shard(self) -> Shard:
        values = np.asarray(self.values, np.float32)
        return Shard(values, self.lengths, np.arange(len(self.lengths)), CheapestTiles())


@dataclass(frozen=True)
class Gallery(Stored):
    """A model and the names of its columns: first the nameless cohort, then the speakers."""

    model: Model
    speakers: tuple[str, ...]
    frames: np.ndarray
    """For each column, the frames that it was trained on, not counting degraded copies."""
    seconds: np.ndarray
    """The same, in seconds of speech."""
    norms: np.ndarray | None = None
    """Columns × any number: what the scorer keeps of how each scores the cohort's speech."""
    narrow_band: NarrowBand | None = None
    """What calls keep of a frame, for a model that does not see to them itself."""

    @classmethod
    def of(cls, model: Model, frames: Frames) -> Self:
        """The speakers that the model was trained on."""
        seconds = np.bincount(frames.speakers, frames.seconds, len(frames.names))
        return cls(model, frames.names, frames.per_speaker, seconds)

    @property
    def cohort(self) -> int:
        """How many nameless voices come before the speakers."""
        return len(self.frames) - len(self.speakers)

    @cached_property
    def places(self) -> dict[str, int]:
        """Each name's index in `speakers`."""
        return {name: place for place, name in enumerate(self.speakers)}

    def evidence(self, spoken: Frames | Shard) -> Evidence:
        """Of utterances that are in the model's units."""
        if isinstance(spoken, Shard):
            return self.evidence_from(self.sums(spoken), spoken.lengths, spoken.traits)
        sums = np.vstack(list(spoken.map(self.sums)))
        return self.evidence_from(sums, spoken.lengths, spoken.traits)

    def sums(self, shard: Shard) -> np.ndarray:
        """Utterances × columns: the model's scores, with calls judged on the band they have."""
        if self.narrow_band is None or not shard.narrow.any():
            return self.model.scores(shard)
        if self._marginal is None:
            return self.model.scores(self.narrow_band.to_score(shard))
        calls = self._marginal.scores(viewed(shard, self.narrow_band.view))
        if shard.narrow.all():
            return calls
        return np.where(shard.narrow[:, None], calls, self.model.scores(shard))

    def summaries(self, shard: Shard) -> np.ndarray:
        """Utterances × width: a `TemplateModel`'s summaries, with what calls lack filled in."""
        model = self.model
        assert isinstance(model, TemplateModel)
        shard = self.narrow_band.to_score(shard) if self.narrow_band else shard
        return np.vstack([model.summarise(part) for part in shard.parts(model.summaries.shape[2])])

    @cached_property
    def _marginal(self) -> Model | None:
        return self.model.marginal(self.narrow_band.view) if self.narrow_band else None

    def evidence_from(self, sums: np.ndarray, lengths: np.ndarray, traits: np.ndarray) -> Evidence:
        seconds, narrow = traits["seconds"], traits["narrow"]
        return Evidence(sums, lengths, self.frames, self.cohort, self.norms, seconds, narrow)

    def enrolled(self, names: Sequence[str], shard: Shard) -> tuple[Self, Shard]:
        """With the shard's utterances, whose speakers index `names`, added to those speakers.

        It also gives the shard with columns for speakers. Their norms are stale until `normed`.
        """
        newcomers = [name for name in dict.fromkeys(names) if name not in self.places]
        places = self.places | {name: len(self.speakers) + n for n, name in enumerate(newcomers)}
        columns = self.cohort + np.array([places[name] for name in names])
        shard = replace(shard, speakers=columns[shard.speakers])

        def added(totals: np.ndarray, amounts: np.ndarray) -> np.ndarray:
            totals = np.pad(totals, (0, len(newcomers)))
            np.add.at(totals, shard.speakers, amounts * (shard.conditions == 0))
            return totals

        grown = replace(
            self,
            model=self.model.enrol(self.narrow_band.to_learn(shard) if self.narrow_band else shard),
            speakers=(*self.speakers, *newcomers),
            frames=added(self.frames, shard.lengths),
            seconds=added(self.seconds, shard.seconds),
        )
        return grown, shard

    def normed(self, scorer: Scorer, cohort: CohortSpeech | None, columns: np.ndarray) -> Self:
        """With the scorer's norms worked out for these columns, if it has any."""
        if cohort is None or not scorer.needs_cohort or not len(columns):
            return self
        found = []
        for first in range(0, len(columns), NORMED_AT_ONCE):
            chosen = np.append(np.arange(self.cohort), columns[first : first + NORMED_AT_ONCE])
            sums = self.model.only(chosen).scores(cohort.shard)
            own = scorer.norms(Evidence(sums, cohort.lengths, self.frames[chosen], self.cohort))
            if own is None:
                return self
            found.append(own[self.cohort :])
        norms = np.zeros((len(self.frames), *found[0].shape[1:]), found[0].dtype)
        if self.norms is not None:
            norms[: len(self.norms)] = self.norms
        norms[columns] = np.concatenate(found)
        return replace(self, norms=norms)

    def only(self, places: np.ndarray) -> Self:
        """With the cohort and the speakers at these places, and nothing of the others."""
        columns = np.append(np.arange(self.cohort), self.cohort + places).astype(int)
        return self._arranged(columns, tuple(self.speakers[place] for place in places))

    def with_cohort(self, places: np.ndarray) -> Self:
        """With the speakers at these places made nameless, and added to the cohort."""
        named = np.setdiff1d(np.arange(len(self.speakers)), places)
        columns = np.concatenate(
            [np.arange(self.cohort), self.cohort + places, self.cohort + named]
        )
        return self._arranged(columns, tuple(self.speakers[place] for place in named))

    def merged(self, source: int, target: int) -> Self:
        """With all that is known of the speaker at one place added to the one at another."""
        source, target = self.cohort + source, self.cohort + target
        frames, seconds = self.frames.copy(), self.seconds.copy()
        frames[target] += frames[source]
        seconds[target] += seconds[source]
        model = self.model.merged(source, target)
        return replace(self, model=model, frames=frames, seconds=seconds)

    def _arranged(self, columns: np.ndarray, speakers: tuple[str, ...]) -> Self:
        norms = None if self.norms is None else self.norms[columns]
        model = self.model.only(columns)
        return type(self)(
            model, speakers, self.frames[columns], self.seconds[columns], norms, self.narrow_band
        )
