from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from spkframe.base.errors import SpkframeError
from spkframe.data import overlap
from spkframe.data.corpus import Utterance
from spkframe.data.overlap import audio_groups, refuse_overlap
from spkframe.data.recording import Recording


def utterance(*args, **options):
    return Utterance(Recording(*args, **options), "ann")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    for name, content in {"a": b"1234", "copy": b"1234", "b": b"1235", "longer": b"12345"}.items():
        (folder / name).write_bytes(content)
    (folder / "link").symlink_to("a")
    return folder


SAME_AS_A = {"a", "copy", "link"}
spans = st.tuples(st.sampled_from(["a", "b", "copy", "link"]), st.integers(0, 9), st.integers(1, 5))


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(spans, min_size=1, max_size=7), st.integers(0, 7))
def test_groups_and_refusals_match_a_comparison_of_all_pairs(files, spans, cut):
    utterances = [utterance(files / name, start, start + n) for name, start, n in spans]
    shares = np.array(
        [
            [(a in SAME_AS_A) == (b in SAME_AS_A) and s < t + m and t < s + n for b, t, m in spans]
            for a, s, n in spans
        ]
    )
    groups, expected = audio_groups(utterances), connected_components(shares)[1]
    for i, j in combinations(range(len(spans)), 2):
        assert (groups[i] == groups[j]) == (expected[i] == expected[j])
    if shares[:cut, cut:].any():
        with pytest.raises(SpkframeError, match="overlaps or is a copy"):
            refuse_overlap(utterances[:cut], utterances[cut:])
    else:
        refuse_overlap(utterances[:cut], utterances[cut:])


def test_the_message_names_both_items(files):
    with pytest.raises(SpkframeError, match=r"test item .*copy \[1-2 s\] .*training item .*/a;"):
        refuse_overlap([utterance(files / "a")], [utterance(files / "copy", 1, 2)])


def test_items_arrays_and_missing_files(files):
    row = np.ones((1, 2))
    lines = [utterance(files / "a", item=line, array=row) for line in (2, 3, 2)]
    assert audio_groups(lines) == [0, 1, 0]  # equal rows of a table are separate observations
    assert audio_groups([utterance(array=a) for a in (row, row + 1, row.copy())]) == [0, 1, 0]
    assert audio_groups([utterance(files / "gone"), utterance(files / "lost")]) == [0, 1]


def test_files_of_different_sizes_are_not_read(files, monkeypatch):
    monkeypatch.setattr(overlap, "_digest", pytest.fail)
    assert audio_groups([utterance(files / "a"), utterance(files / "longer")]) == [0, 1]
