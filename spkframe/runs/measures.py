"""Scored test items, and the figures that they bear out. No figure is given that means nothing."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from spkframe.data.corpus import Utterance
from spkframe.recognition.state import State
from spkframe.runs.protocol import Items
from spkframe.scoring import metrics

ALIKE = 1e-6
"""Scores that differ by no more than this share of their size are taken as equal."""
UNTESTED = (
    "each speaker has one short recording, too little to hold any out; "
    "add recordings, or give data.test"
)


class Trial(NamedTuple):
    """One test item, scored against every speaker."""

    fold: int
    row: int
    """Its place in its corpus."""
    utterance: Utterance
    part: str
    frames: int
    seconds: float
    truth: int
    """The speaker's column, or -1 for a stranger."""
    scores: np.ndarray
    threshold: float | None

    @property
    def is_right(self) -> bool:
        return bool(self.scores.argmax() == self.truth)

    @property
    def is_accepted(self) -> bool | None:
        return None if self.threshold is None else bool(self.scores.max() > self.threshold)


def scored(state: State, items: Items, fold: int = 0) -> list[Trial]:
    frames = items.frames
    evidence = state.evidence(frames.encoded(state.background.encoder))
    scores, threshold = state.scores(evidence), None
    if not state.closed_set_reason:
        rule = state.open_set_thresholds()
        threshold = rule.to_identify(len(state.speakers), rule.false_accept, evidence)
    columns = (
        items.rows.tolist(),
        items.utterances,
        items.parts,
        frames.lengths.tolist(),
        frames.seconds.tolist(),
        [state.gallery.places.get(utterance.speaker, -1) for utterance in items.utterances],
        scores,
        np.broadcast_to(np.asarray(threshold), len(scores)).tolist(),
    )
    return [Trial(fold, *fields) for fields in zip(*columns, strict=True)]


def stacked(trials: Sequence[Trial]) -> tuple[np.ndarray, np.ndarray]:
    """Their scores, as trials × speakers, and their true columns."""
    return np.array([trial.scores for trial in trials]), np.array([trial.truth for trial in trials])


def figures_of(
    trials: Sequence[Trial], strangers: Sequence[Trial], untested: str = UNTESTED
) -> dict[str, Any]:
    """One test's figures. Those that would mean nothing are None, and `withheld` says why."""
    scores, truth = stacked(trials)
    withheld = _meaningless(scores) if trials else dict.fromkeys(["accuracy", "eer"], untested)
    figures: dict[str, Any] = {"accuracy": None, "accuracy_interval": None, "trials": len(trials)}
    figures |= {"eer": None, "min_dcf": None}
    if "accuracy" not in withheld:
        right = scores.argmax(1) == truth
        figures["accuracy"] = float(right.mean())
        figures["accuracy_interval"] = metrics.accuracy_interval(right, truth)
        if len({trial.fold for trial in trials}) > 1:
            folds = groupby(
                sorted((trial.fold, trial.is_right) for trial in trials), lambda p: p[0]
            )
            figures["fold_accuracy"] = [float(np.mean([*own], 0)[1]) for _, own in folds]
    if "eer" not in withheld:
        tradeoff = metrics.Tradeoff.of(scores, truth)
        figures |= {"eer": tradeoff.eer, "min_dcf": tradeoff.min_dcf}
    if trials and strangers:
        impostors = stacked(strangers)[0]
        if _are_alike(np.vstack([scores, impostors]).max(1)):
            figures["detection_rate"] = None
            withheld["detection_rate"] = "every voice's best score is the same"
        else:
            figures["detection_rate"] = metrics.detection_rate(scores, truth, impostors)
    if all(trial.threshold is not None for trial in (*trials, *strangers)):
        if trials:
            figures["called_unknown"] = 1 - _accepted(trials)
        if strangers:
            figures["strangers_let_in"] = _accepted(strangers)
    return figures | ({"withheld": withheld} if withheld else {})


def _meaningless(scores: np.ndarray) -> dict[str, str]:
    """Why accuracy and EER would mean nothing on these trials × speakers, if they would."""
    if scores.shape[1] == 1:
        reason = "with one speaker there is nobody to mistake them for"
        return dict.fromkeys(["accuracy", "eer"], reason)
    if _are_alike(scores.T):
        return dict.fromkeys(["accuracy", "eer"], "the model scores every speaker the same")
    if len(scores) > 1 and _are_alike(np.sort(scores)):
        return {
            "eer": "every trial gets the same scores, best first, as tnorm gives two speakers, "
            "so no threshold parts them; add speakers, or use another scorer"
        }
    return {}


def _are_alike(rows: np.ndarray) -> bool:
    """Whether every row is the first one."""
    return np.allclose(rows, rows[0], rtol=ALIKE, atol=1e-9)


def _accepted(trials: Sequence[Trial]) -> float:
    return sum(bool(trial.is_accepted) for trial in trials) / len(trials)
