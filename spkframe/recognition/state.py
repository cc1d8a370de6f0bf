"""All that a recogniser knows at one moment: the contents of a model file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from spkframe.base.errors import SpkframeError, require
from spkframe.base.stored import Stored
from spkframe.contracts.registry import unknown
from spkframe.contracts.scorer import Evidence
from spkframe.data.names import find_speaker
from spkframe.data.recording import Recording
from spkframe.features.frames import Frames
from spkframe.features.frontend import TimedFrames
from spkframe.features.reading import Reading
from spkframe.features.shard import Shard
from spkframe.recognition.background import Background
from spkframe.scoring.gallery import Gallery
from spkframe.scoring.thresholds import NOT_ASKED_FOR, ClosedSet, Thresholds


@dataclass(frozen=True)
class State(Stored):
    """It never changes, so any number of threads may use it. A change gives a new one."""

    background: Background
    gallery: Gallery
    thresholds: Thresholds | ClosedSet = NOT_ASKED_FOR

    @property
    def speakers(self) -> tuple[str, ...]:
        return self.gallery.speakers

    @property
    def closed_set_reason(self) -> str | None:
        """Why it cannot reject strangers, if it cannot."""
        return self.thresholds.objection(len(self.speakers))

    def open_set_thresholds(self) -> Thresholds:
        if isinstance(self.thresholds, ClosedSet) or self.closed_set_reason:
            raise SpkframeError(f"this model cannot reject a voice: {self.closed_set_reason}")
        return self.thresholds

    @cached_property
    def ceiling(self) -> float:
        """The highest score that anyone can get. Under some scorers it is low with few voices."""
        gallery = self.gallery
        certain = 1e9 * np.eye(1, len(gallery.frames), gallery.cohort)
        evidence = Evidence(certain, np.ones(1), gallery.frames, gallery.cohort, gallery.norms)
        return float(self.scores(replace(evidence, seconds=np.ones(1))).max())

    def place_of(self, speaker: str) -> int:
        """The index in `speakers` of a name as a user gives it."""
        if (name := find_speaker(speaker, self.gallery.places)) is None:
            raise unknown("speaker", str(speaker), self.speakers)
        return self.gallery.places[name]

    def reading(self, recordings: Sequence[Recording]) -> Reading:
        """The front-end's pass over the recordings. `shard` takes what it yields."""
        return Reading(self.background.frontend, recordings, self.background.dims)

    def shard(
        self,
        spoken: Sequence[TimedFrames],
        speakers: Sequence[int] | int = 0,
        conditions: Sequence[int] | int = 0,
    ) -> Shard:
        """The front-end's frames as utterances in the model's units."""
        shard = Shard.of(spoken, speakers, conditions)
        return replace(shard, values=self.background.encoder(shard.values))

    def evidence(self, spoken: Frames | Shard) -> Evidence:
        """Of utterances that are in the model's units."""
        return self.gallery.evidence(spoken)

    def scores(self, evidence: Evidence) -> np.ndarray:
        """Utterances × named speakers."""
        return self.background.scorer.scores(evidence)[:, self.gallery.cohort :]

    def enrolled(self, names: Sequence[str], shard: Shard) -> Self:
        """With the shard's utterances, in the model's units, added to `names[shard.speakers]`."""
        self.require_free_scorer()
        background, thresholds = self.background, self.thresholds
        gallery, shard = self.gallery.enrolled(names, shard)
        gallery = gallery.normed(background.scorer, background.cohort, np.unique(shard.speakers))
        if isinstance(thresholds, Thresholds):
            thresholds = thresholds.after_enrolling(gallery, background.scorer, shard)
        return replace(self, gallery=gallery, thresholds=thresholds)

    def without(self, speaker: str) -> Self:
        self.require_free_scorer()
        kept = np.delete(np.arange(len(self.speakers)), self.place_of(speaker))
        require(
            len(kept) or self.background.provenance.trained_on is None,
            "that is the only speaker; delete the model instead",
        )
        gallery, thresholds = self.gallery.only(kept), self.thresholds
        if isinstance(thresholds, Thresholds):
            thresholds = thresholds.after_keeping(gallery, self.background.scorer, kept)
        return replace(self, gallery=gallery, thresholds=thresholds)

    def renamed(self, speaker: str, name: str) -> Self:
        names = list(self.speakers)
        names[self.place_of(speaker)] = name
        return replace(self, gallery=replace(self.gallery, speakers=tuple(names)))

    def merged(self, speaker: str, into: str) -> Self:
        """With one speaker's speech added to another's, and the first gone."""
        self.require_free_scorer()
        target, background = self.place_of(into), self.background
        gallery = self.gallery.merged(self.place_of(speaker), target)
        column = np.array([gallery.cohort + target])
        gallery = gallery.normed(background.scorer, background.cohort, column)
        return replace(self, gallery=gallery).without(speaker)

    def require_free_scorer(self) -> None:
        require(
            not self.background.scorer.tied_to_speakers,
            "this model's scorer was fitted to its speakers; retrain it to change them",
        )
