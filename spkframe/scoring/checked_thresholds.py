"""Thresholds that rest on a background, held against what the enrolled speakers show.

A background's impostors stand for real strangers only if they are recorded as the group is. Where
that is in doubt the thresholds rise, and where it is plainly not so, no rate is stated.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spkframe.contracts.scorer import Evidence, Scorer
from spkframe.features.shard import Shard
from spkframe.scoring.gallery import Gallery
from spkframe.scoring.resemblance import Colouring, Positions, Resemblance, segments_of
from spkframe.scoring.threshold_table import FEWEST_VOICES, PRETRAINED, ThresholdTable
from spkframe.scoring.thresholds import Thresholds

UNLIKE = (
    "its speakers were not recorded like its background, so strangers on their microphone or in "
    f"their room would get in; {PRETRAINED}, or train on {FEWEST_VOICES} speakers or with a "
    "data.background that is recorded like them"
)
SHARED_OFFSET = 2.4
"""Deviations of the cohort's scores that a stranger gains by sharing a mismatched group's ways."""
USUAL_FAMILIARITY = -1.0
"""That of the default model's speakers when they are like the background. Lower is a sign."""
SIZE_MARGIN = 0.15
"""The rate is divided by the number of speakers, up to FEWEST_VOICES, to this power.

A group's strangers are always a little more like it than the background is, and its best score
magnifies that.
"""


@dataclass(frozen=True)
class CheckedThresholds(Thresholds):
    table: ThresholdTable
    """From the background's impostors against the speakers."""
    cohort_table: ThresholdTable
    """From them against voices like their own, raised by SHARED_OFFSET: for a mismatched group."""
    impostor_mean: float
    impostor_deviation: float
    """Of the scores behind `table`."""
    resemblance: Resemblance
    positions: Positions
    colouring: Colouring
    colours: Positions
    familiarity: float
    """How far impostors score the first speakers above the cohort, in the cohort's deviations."""
    rivalry: np.ndarray
    """For each speaker, their speech's mean score against the others; NaN if there were none."""
    has_own_impostors: bool = False
    """Whether the speakers also played strangers for `table`, which then needs no check."""

    def objection(self, speakers: int) -> str | None:
        if not self._is_checked(speakers):
            return None
        group, colours = self.positions.heard, self.colours.heard
        is_unlike = _is_unlike(group) or _seems_in_one_room(group, colours, self.familiarity)
        return UNLIKE if is_unlike else None

    def to_identify(self, speakers: int, rate: float, evidence: Evidence | None = None) -> float:
        if self._is_checked(speakers):
            rate /= min(speakers, FEWEST_VOICES) ** SIZE_MARGIN
        return self._raised(speakers, lambda table: table.to_identify(speakers, rate))

    def to_verify(self, speakers: int, rate: float, evidence: Evidence | None = None) -> float:
        return self._raised(speakers, lambda table: table.to_verify(speakers, rate))

    def after_enrolling(self, gallery: Gallery, scorer: Scorer, shard: Shard) -> Self:
        segments, count = segments_of(shard), len(gallery.speakers)
        segments = replace(segments, speakers=segments.speakers - gallery.cohort)
        rivalry = np.pad(self.rivalry, (0, count - len(self.rivalry)), constant_values=np.nan)
        if count > 1:
            evidence = gallery.evidence(segments)
            for speaker in np.unique(segments.speakers):
                others = _against_others(evidence, segments.speakers == speaker, speaker)
                rivalry[speaker] = scorer.scores(others)[:, gallery.cohort :].mean()
        positions = self.positions + self.resemblance.positions(segments, count)
        colours = self.colours + self.colouring.positions(segments, count)
        return replace(self, positions=positions, colours=colours, rivalry=rivalry)

    def after_keeping(self, gallery: Gallery, scorer: Scorer, kept: np.ndarray) -> Self:
        positions, colours = self.positions.only(kept), self.colours.only(kept)
        return replace(self, positions=positions, colours=colours, rivalry=self.rivalry[kept])

    def _is_checked(self, speakers: int) -> bool:
        stands_alone = self.has_own_impostors and speakers >= FEWEST_VOICES
        return not stands_alone and bool(self.positions.counts.any())

    def _raised(self, speakers: int, read: Callable[[ThresholdTable], float]) -> float:
        """The higher of what the group's mismatch asks for, and what their own scores do."""
        threshold = read(self.table)
        if not self._is_checked(speakers):
            return threshold
        by_mismatch = _doubt(self.positions.heard) * (read(self.cohort_table) - threshold)
        known = self.rivalry[~np.isnan(self.rivalry)]
        # Two people may sound alike by chance, so a small group's excess is partly forgiven.
        excess = known.mean() - self.impostor_mean if len(known) else 0
        by_rivalry = (1 - 1 / speakers) * (excess - self.impostor_deviation / speakers)
        return threshold + float(max(0, by_mismatch, by_rivalry))


def _is_unlike(group: Positions) -> bool:
    """Whether its mismatch is more than a group of its size from the background would have."""
    return group.mismatch + 0.2 * group.noise > 0.2 + 0.6 / len(group.counts)


def _seems_in_one_room(group: Positions, colours: Positions, familiarity: float) -> bool:
    """Whether three weak signs agree: a dry room hardly changes sounds, yet fools a model."""
    signs = group.mismatch + 0.2 * group.noise + 0.5 * colours.mismatch
    return signs + 2 * max(0, USUAL_FAMILIARITY - familiarity) > 0.8


def _doubt(group: Positions) -> float:
    """From 0 to 1: how far to treat it as mismatched. Little speech cannot show a resemblance."""
    usual = 0.2 + 0.35 / len(group.counts) ** 2
    return float(np.clip((group.mismatch + 0.7 * group.noise - usual) / 0.15, 0, 1))


def _against_others(evidence: Evidence, rows: np.ndarray, speaker: int) -> Evidence:
    """Some utterances' evidence, as if one speaker were not enrolled."""
    columns = np.delete(np.arange(len(evidence.enrolled)), evidence.cohort + speaker)
    return Evidence(
        evidence.sums[rows][:, columns],
        evidence.lengths[rows],
        evidence.enrolled[columns],
        evidence.cohort,
        None if evidence.norms is None else evidence.norms[columns],
    )
