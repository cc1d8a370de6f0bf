"""What is trained on and what is tested, in each fold of a run."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spkframe.base.errors import listed, require
from spkframe.data.corpus import Utterance
from spkframe.features import splits
from spkframe.features.extraction import Speech
from spkframe.features.frames import Frames
from spkframe.features.shard import Spans
from spkframe.runs.corpora import Data


class Items(NamedTuple):
    """Utterances to score. `parts` says which frames of each, where it is not all of them."""

    frames: Frames
    utterances: list[Utterance]
    parts: list[str]

    @classmethod
    def of(cls, speech: Speech, spans: Spans | None = None) -> "Items":
        if spans is None:
            return cls(speech.frames, speech.utterances, [""] * len(speech.utterances))
        whole = spans.end - spans.begin == speech.frames.lengths[spans.rows]
        parts = [
            "" if w else f"speech frames {a} to {b}"
            for w, a, b in zip(whole, *spans[1:], strict=True)
        ]
        return cls(
            speech.frames.select(spans), [speech.utterances[row] for row in spans.rows], parts
        )


class Fold(NamedTuple):
    train: Frames
    tests: dict[str, Items]


def plan(data: Data, train: Speech, tests: dict[str, Speech]) -> tuple[Iterator[Fold], str]:
    """The folds, made one at a time, and the protocol in words."""
    if tests:
        folds = iter([Fold(train.frames, {name: Items.of(test) for name, test in tests.items()})])
        words = "tested on the given list"
        spans = iter([train.frames.spans])
    else:
        divisions, words = _divisions(data, train)
        divided = list(divisions)
        require(
            any(len(split.test.rows) for split in divided),
            "there is too little speech to hold any out; add recordings, or give data.test",
        )
        folds = (
            Fold(_training(train, s.train), {"test": Items.of(train, s.test)}) for s in divided
        )
        spans = (split.train for split in divided)
    if data.same_session_test and len(tests) < 2:
        folds = (_with_same_session(train, *pair) for pair in zip(folds, spans, strict=True))
    return folds, words


def _divisions(data: Data, train: Speech) -> tuple[Iterator[splits.Split], str]:
    if data.folds is None:
        split, unit = splits.hold_out(train.frames)
        return iter([split]), f"held out {unit}"
    if isinstance(data.folds, int):
        divisions, unit = splits.folds(train.frames, data.folds)
        made = list(divisions)
        return iter(made), f"{len(made)} folds of {unit}"
    labels = [
        utterance.columns.get(data.folds.strip().lower(), "") for utterance in train.utterances
    ]
    require(
        all(labels) and len(set(labels)) > 1,
        f"data.folds={data.folds} needs a column of that name with two or more values and no gaps; "
        f"data.train has {listed(sorted(train.utterances[0].columns)) or 'none'}. Or give a number",
    )
    return splits.folds_by(train.frames, labels), f"each {data.folds} tested once"


def _training(speech: Speech, spans: Spans) -> Frames:
    frames = speech.frames
    left_out = np.setdiff1d(frames.speakers, frames.speakers[spans.rows])
    require(
        not len(left_out),
        f"a fold leaves nothing to train on for {listed([frames.names[s] for s in left_out])}; "
        "add recordings, or give data.folds a number",
    )
    return frames.select(spans)


def _with_same_session(speech: Speech, fold: Fold, spans: Spans) -> Fold:
    """A second test, from the end of each session that is trained on."""
    pairs = np.column_stack([fold.train.speakers, fold.train.origins["session"]])
    sessions = np.unique(pairs, axis=0, return_inverse=True)[1].ravel()
    inner = splits.hold_out(replace(fold.train, speakers=sessions))[0]
    train, test = (
        Spans(spans.rows[rows], spans.begin[rows] + begin, spans.begin[rows] + end)
        for rows, begin, end in inner
    )
    return Fold(_training(speech, train), {**fold.tests, "same": Items.of(speech, test)})
