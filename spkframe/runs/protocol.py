"""What is trained on and what is tested, in each fold of a run."""

from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from spkframe.base.errors import listed, require
from spkframe.base.text import counted
from spkframe.data.corpus import Utterance
from spkframe.data.transform import Transform
from spkframe.features import splits
from spkframe.features.extraction import Speech
from spkframe.features.frames import Frames
from spkframe.features.shard import Spans
from spkframe.runs.corpora import Data

SHORTEST_PART = 1.5
"""Seconds of speech. A shorter part of a speaker's only file says nothing of whole recordings."""
CONDITION_SEED = 1000
"""Sets a test's degradations apart from those that training is augmented with."""


class Items(NamedTuple):
    """Utterances to score."""

    frames: Frames
    utterances: list[Utterance]
    rows: np.ndarray
    """Each one's place in its corpus."""
    parts: list[str]
    """Which frames of each, where it is not all of them."""

    @classmethod
    def of(cls, speech: Speech, spans: Spans | None = None) -> "Items":
        if spans is None:
            return cls(speech.frames, speech.utterances, speech.rows, [""] * len(speech.rows))
        whole = spans.end - spans.begin == speech.frames.lengths[spans.rows]
        parts = [
            "" if is_whole else f"speech frames {begin} to {end}"
            for is_whole, begin, end in zip(whole, spans.begin, spans.end, strict=True)
        ]
        utterances = [speech.utterances[row] for row in spans.rows]
        return cls(speech.frames.select(spans), utterances, speech.rows[spans.rows], parts)

    def degraded(self, transform: Transform) -> list[Utterance]:
        """The same stretches of audio, to be read through a transform."""
        recordings = [utterance.recording for utterance in self.utterances]
        if any(self.parts):
            times = np.vstack(list(self.frames.map(attrgetter("times"))))
            ends = np.cumsum(self.frames.lengths)
            for row in np.flatnonzero(self.parts):
                own = times[ends[row] - self.frames.lengths[row] : ends[row]].astype(float)
                own += recordings[row].start or 0
                recordings[row] = replace(recordings[row], start=own.min(), end=own.max())
        return [
            replace(utterance, recording=replace(each, transform=transform, seed=CONDITION_SEED))
            for utterance, each in zip(self.utterances, recordings, strict=True)
        ]

    def heard_as(self, speech: Speech) -> "Items":
        """These items with the frames of their `degraded` versions, less any that have none."""
        utterances = [self.utterances[row] for row in speech.rows]
        parts = [self.parts[row] for row in speech.rows]
        return Items(speech.frames, utterances, self.rows[speech.rows], parts)


class Fold(NamedTuple):
    train: Frames
    tests: dict[str, Items]


class Plan(NamedTuple):
    folds: Iterator[Fold]
    """Made one at a time, as each holds a copy of the frames."""
    words: str


def plan(data: Data, train: Speech, tests: dict[str, Speech], is_audio: bool) -> Plan:
    if tests:
        folds = iter([Fold(train.frames, {name: Items.of(test) for name, test in tests.items()})])
        words, spans = "tested on the given list", [train.frames.spans]
    else:
        divisions, words = _divisions(data, train)
        if is_audio:
            divisions, untested = _without_short_parts(train.frames, divisions)
            if untested:
                words += f"; {counted(untested, 'speaker')} with one short file went untested"
        if not (divisions := [split for split in divisions if len(split.test.rows)]):
            return Plan(iter([]), "nothing could be held out")
        spans = [split.train for split in divisions]
        for own in spans:
            _require_everyone(train.frames, own)
        folds = (
            Fold(train.frames.select(split.train), {"test": Items.of(train, split.test)})
            for split in divisions
        )
    if data.same_session_test and len(tests) < 2:
        folds = (_with_same_session(train, *pair) for pair in zip(folds, spans, strict=True))
    return Plan(folds, words)


def _divisions(data: Data, train: Speech) -> tuple[list[splits.Split], str]:
    if data.folds is None:
        split, unit = splits.hold_out(train.frames)
        return [split], f"held out {unit}"
    if isinstance(data.folds, int):
        divisions, unit = splits.folds(train.frames, data.folds)
        made = list(divisions)
        return made, f"{counted(len(made), 'fold')} of {unit}"
    labels = [
        utterance.columns.get(data.folds.strip().lower(), "") for utterance in train.utterances
    ]
    require(
        all(labels) and len(set(labels)) > 1,
        f"data.folds={data.folds} needs a column of that name with two or more values and no gaps; "
        f"data.train has {listed(sorted(train.utterances[0].columns)) or 'none'}. Or give a number",
    )
    return list(splits.folds_by(train.frames, labels)), f"each {data.folds} tested once"


def _without_short_parts(
    frames: Frames, divisions: list[splits.Split]
) -> tuple[list[splits.Split], int]:
    """The splits less their tests of a moment cut from a file, and how many speakers lose all."""
    kept, before, after = [], set[int](), set[int]()
    for train, test in divisions:
        shares = (test.end - test.begin) / frames.lengths[test.rows]
        left = test.where((shares == 1) | (shares * frames.seconds[test.rows] >= SHORTEST_PART))
        before.update(frames.speakers[test.rows])
        after.update(frames.speakers[left.rows])
        kept.append(splits.Split(train, left))
    return kept, len(before - after)


def _require_everyone(frames: Frames, spans: Spans) -> None:
    left_out = np.setdiff1d(frames.speakers, frames.speakers[spans.rows])
    require(
        not len(left_out),
        f"a fold leaves nothing to train on for {listed([frames.names[s] for s in left_out])}; "
        "add recordings, or give data.folds a number",
    )


def _with_same_session(speech: Speech, fold: Fold, spans: Spans) -> Fold:
    """A second test, from the end of each session that is trained on."""
    pairs = np.column_stack([fold.train.speakers, fold.train.origins["session"]])
    sessions = np.unique(pairs, axis=0, return_inverse=True)[1].ravel()
    inner = splits.hold_out(replace(fold.train, speakers=sessions))[0]
    train, test = (
        Spans(spans.rows[rows], spans.begin[rows] + begin, spans.begin[rows] + end)
        for rows, begin, end in inner
    )
    _require_everyone(speech.frames, train)
    return Fold(speech.frames.select(train), {**fold.tests, "same": Items.of(speech, test)})
