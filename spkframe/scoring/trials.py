"""Scores of trials. Each depends on its enrolment, its test and the fixed cohort alone."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from spkframe.base.errors import SpkframeError
from spkframe.base.threads import threaded
from spkframe.contracts.scorer import Evidence, Scorer
from spkframe.contracts.templates import TemplateModel
from spkframe.features.frames import IN_MEMORY, Frames
from spkframe.features.shard import Shard, joined
from spkframe.scoring.gallery import CohortSpeech, Gallery

TESTED_AT_ONCE = 64
"""These tests are compared with the enrolments of them all, so more would be mostly waste."""
AT_ONCE = 256
"""Templates that are made together, or trials that are each given a copy of the cohort's scores."""
ENROLLED_AT_ONCE = 1024


@dataclass(frozen=True)
class TrialScorer:
    """A gallery of a cohort and nobody else, which any model that can enrol provides."""

    gallery: Gallery
    scorer: Scorer
    cohort: CohortSpeech | None

    def scores(
        self, frames: Frames, members: Sequence[list[int]], enrolled: np.ndarray, tested: np.ndarray
    ) -> np.ndarray:
        """A score for each trial, from utterances in the model's units.

        `members` has the rows of `frames` that make up each enrolment. For each trial, `enrolled`
        has an index into `members`, and `tested` a row of `frames`. An enrolment that is too
        short for the model scores NaN.
        """
        model, scores = self.gallery.model, np.full(len(tested), np.nan)
        if isinstance(model, TemplateModel):
            blocks = self._by_templates(model, frames, members, enrolled, tested)
        else:
            blocks = self._by_enrolling(frames, members, enrolled, tested)
        for trials, own in blocks:
            scores[trials] = own
        return scores

    def _by_templates(
        self,
        model: TemplateModel,
        frames: Frames,
        members: Sequence[list[int]],
        enrolled: np.ndarray,
        tested: np.ndarray,
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each utterance is summarised once, and each enrolment is made a template once."""
        _, conditions, width = model.summaries.shape
        on_disk = len(frames.lengths) * width > 4 * IN_MEMORY
        summaries = joined(frames.map(self.gallery.summaries), on_disk)

        def templates_of(block: slice) -> np.ndarray:
            sums = np.zeros((len(members[block]), conditions, width), summaries.dtype)
            sums[:, 0] = _summed(summaries, members[block])
            return model.make_templates(sums).reshape(len(sums), -1)

        made = threaded(templates_of, _blocks(len(members), AT_ONCE))
        templates = joined(made, on_disk).reshape(-1, *model.templates.shape[1:])
        lengths = _summed(frames.lengths, members)
        norms, cohort = self._norms(model, templates, lengths), self.gallery.cohort

        def scored(trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            rows, row = np.unique(tested[trials], return_inverse=True)
            chosen, column = np.unique(enrolled[trials], return_inverse=True)
            probes = model.make_probes(summaries[rows])
            means = [model.compare(probes, each) for each in (model.templates, templates[chosen])]
            evidence = self._evidence(means, frames.lengths[rows], lengths[chosen])
            evidence = replace(evidence, seconds=frames.seconds[rows], narrow=frames.narrow[rows])
            if norms is not None:
                evidence = replace(evidence, norms=norms[np.r_[:cohort, cohort + chosen]])
            return trials, self._of_pairs(evidence, row, column)

        order = np.argsort(tested, kind="stable")
        firsts = np.unique(tested[order], return_index=True)[1]
        return threaded(scored, np.split(order, firsts[TESTED_AT_ONCE::TESTED_AT_ONCE]))

    def _norms(
        self, model: TemplateModel, templates: np.ndarray, lengths: np.ndarray
    ) -> np.ndarray | None:
        """The scorer's norms of the cohort's columns, and then of these templates."""
        if self.cohort is None or self.gallery.norms is None:
            return None
        speech = self.cohort.shard
        probes = model.make_probes(self.gallery.summaries(speech))
        among_cohort = model.compare(probes, model.templates)

        def normed(block: slice) -> np.ndarray:
            means = [among_cohort, model.compare(probes, templates[block])]
            norms = self.scorer.norms(self._evidence(means, speech.lengths, lengths[block]))
            assert norms is not None
            return norms[self.gallery.cohort :]

        blocks = _blocks(len(templates), 4 * ENROLLED_AT_ONCE)
        return np.concatenate([self.gallery.norms, *threaded(normed, blocks)])

    def _evidence(
        self, means: list[np.ndarray], tested: np.ndarray, enrolled: np.ndarray
    ) -> Evidence:
        """From scores per frame of the cohort and of enrolments, and each side's frames."""
        sums, lengths = np.hstack(means), tested.astype(np.float32)
        sums *= lengths[:, None]
        return Evidence(
            sums, lengths, np.append(self.gallery.frames, enrolled), self.gallery.cohort
        )

    def _by_enrolling(
        self, frames: Frames, members: Sequence[list[int]], enrolled: np.ndarray, tested: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Enrolments become speakers of the model, a block at a time, and meet their tests."""
        accepted = self._long_enough(frames, members)
        for block in _blocks(len(accepted), ENROLLED_AT_ONCE):
            chosen = accepted[block]
            gallery, speech = self._enrolled(frames, [members[n] for n in chosen])
            gallery = gallery.normed(self.scorer, self.cohort, np.unique(speech.speakers))
            trials = np.flatnonzero(np.isin(enrolled, chosen))
            rows, row = np.unique(tested[trials], return_inverse=True)
            if len(trials):
                evidence = gallery.evidence(frames.select(frames.spans.where(rows)))
                yield trials, self._of_pairs(evidence, row, chosen.searchsorted(enrolled[trials]))

    def _long_enough(self, frames: Frames, members: Sequence[list[int]]) -> np.ndarray:
        """The enrolments that are at least as long as the shortest one that the model takes."""
        lengths = _summed(frames.lengths, members)
        for shortest in np.argsort(lengths):
            with suppress(SpkframeError):
                self._enrolled(frames, [members[shortest]])
                return np.flatnonzero(lengths >= lengths[shortest])
        return np.arange(len(members))  # enrolling them will say what is wrong

    def _enrolled(self, frames: Frames, members: Sequence[list[int]]) -> tuple[Gallery, Shard]:
        rows, owners = np.concatenate(members), np.arange(len(members)).repeat([*map(len, members)])
        order, names = np.argsort(rows, kind="stable"), [*map(str, range(len(members)))]
        speech = frames.select(frames.spans.where(rows[order]), owners[order], names)
        return self.gallery.enrolled(names, speech.gather())

    def _of_pairs(self, evidence: Evidence, rows: np.ndarray, speakers: np.ndarray) -> np.ndarray:
        """The scores of these utterances for these speakers, as if each were enrolled alone."""
        cohort, columns = evidence.cohort, evidence.cohort + speakers
        if self.scorer.needs_cohort:
            return self.scorer.scores(evidence)[rows, columns]
        # Any other scorer may compare speakers, so each trial gets a row with just its own.
        enrolled = np.append(self.gallery.frames, self.gallery.frames.mean() if cohort else 1)
        scores = np.empty(len(rows))
        for block in _blocks(len(rows), AT_ONCE):
            own = rows[block]
            sums = np.column_stack(
                [evidence.sums[own, :cohort], evidence.sums[own, columns[block]]]
            )
            seconds, narrow = (
                None if each is None else each[own] for each in (evidence.seconds, evidence.narrow)
            )
            alone = Evidence(sums, evidence.lengths[own], enrolled, cohort, None, seconds, narrow)
            scores[block] = self.scorer.scores(alone)[:, cohort]
        return scores


def _summed(table: np.ndarray, members: Sequence[list[int]]) -> np.ndarray:
    """The sum of each list of rows."""
    counts = np.array([*map(len, members)])
    rows = table[[row for own in members for row in own]]
    return rows if len(rows) == len(counts) else np.add.reduceat(rows, np.cumsum(counts) - counts)


def _blocks(count: int, size: int) -> list[slice]:
    return [slice(first, first + size) for first in range(0, count, size)]
