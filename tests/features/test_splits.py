from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from spkframe import Frames, hold_out
from spkframe.features import frames
from spkframe.features.splits import GAP, folds, folds_by


def numbered(rows):
    """From (speaker, session, file, shared audio, length): each frame holds its own number."""
    speakers, *origins, lengths = np.array(rows).T
    utterances = np.split(np.arange(lengths.sum(), dtype=float)[:, None], np.cumsum(lengths)[:-1])
    return replace(
        Frames.of(utterances, speakers), origins=np.rec.fromarrays(origins, frames.ORIGINS)
    )


def numbers(corpus, spans):
    return (
        corpus.select(spans).gather().values.ravel().astype(int)
        if len(spans.rows)
        else np.zeros(0, int)
    )


def test_sessions_then_files_then_the_end_of_the_file():
    corpus = numbered([
        (0, 0, 0, 0, 100), (0, 1, 1, 1, 100), (0, 1, 2, 2, 100),
        (1, 2, 3, 3, 100), (1, 2, 4, 4, 100), (1, 2, 4, 5, 100),
        (2, 3, 5, 6, 400),
    ])  # fmt: skip
    split, words = hold_out(corpus)
    assert_array_equal(numbers(corpus, split.test), np.r_[100:300, 400:600, 900:1000])
    assert_array_equal(numbers(corpus, split.train), np.r_[0:100, 300:400, 600 : 900 - GAP])
    assert words == "whole sessions for 1, whole files for 1, the end of the file for 1"


def test_a_copy_in_another_session_is_not_trained_on():
    corpus = numbered([(0, 0, 0, 0, 50), (0, 0, 1, 1, 50), (0, 1, 2, 1, 50)])
    for split in folds_by(corpus, ["a", "a", "b"]):
        assert not {1, 2} & {*split.train.rows}


@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.integers(0, 2), st.integers(100, 300)),
        min_size=1,
        max_size=14,
    ),
    st.integers(2, 5),
)
def test_folds_test_every_frame_once_and_never_one_that_they_train_on(rows, count):
    corpus = numbered(
        [
            (speaker, session, n, n, length)
            for n, (speaker, session, length) in enumerate(sorted(rows))
        ]
    )
    tested = []
    for split in folds(corpus, count)[0]:
        test, train = numbers(corpus, split.test), numbers(corpus, split.train)
        assert not np.intersect1d(test, train).size
        assert set(corpus.speakers[split.train.rows]) == set(corpus.speakers)
        tested.append(test)
    assert_array_equal(np.sort(np.concatenate(tested)), np.arange(corpus.count))


@pytest.mark.parametrize("limit", [frames.IN_MEMORY, 0], ids=["in memory", "on disk"])
def test_frames_keep_their_utterances_over_many_shards(limit, monkeypatch):
    monkeypatch.setattr(frames, "IN_MEMORY", limit)
    corpus = numbered([(n % 3, 0, n, n, 9000 + n) for n in range(12)]).encoded(np.float32)
    assert len(corpus.shards) > 3
    owners = corpus.speakers.repeat(corpus.lengths)
    chosen = corpus.of_speakers(np.array([0, 2]))
    assert_array_equal(chosen.gather().values.ravel(), np.flatnonzero(owners != 1))
    assert_array_equal(
        corpus.samples_by_speaker([1], 10**6)[0].ravel(), np.flatnonzero(owners == 1)
    )
    pieces = chosen.select(chosen.spans.cut(1000))
    assert set(pieces.lengths) <= {1000, 1001, 1002}
    assert_array_equal(pieces.gather().values, chosen.gather().values)
