import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from spkframe_plugins.frontends.network.stretches import MARGIN, equal_parts, windows

# Pauses and stretches of speech, in frames.
plans = st.lists(st.tuples(st.integers(1, 200), st.integers(20, 1200)), min_size=1, max_size=5)


def marks(plan):
    return np.concatenate([np.repeat([False, True], lengths) for lengths in plan])


@given(plans, st.integers(50, 800))
def test_equal_parts_use_all_the_speech_once_and_no_long_pause(plan, most):
    spoken = marks(plan)
    parts = [np.unique(part.frames) for part in equal_parts(spoken, np.ones(len(spoken)), most)]
    near = [at for at in range(len(spoken)) if spoken[max(0, at - MARGIN) : at + MARGIN + 1].any()]
    assert np.concatenate(parts).tolist() == near
    lengths = [*map(len, parts)]
    assert max(lengths) <= most and np.ptp(lengths) <= 1 and len(near) > most * (len(parts) - 1)


@given(plans, st.integers(25, 300), st.floats(0.1, 1))
def test_windows_cover_the_speech_and_nothing_else(plan, size, share):
    spoken, hop = marks(plan), int(share * size)
    spans = np.vstack([passage.spans for passage in windows(spoken, size, hop)])
    covered = np.zeros_like(spoken)
    for start, end in spans:
        covered[start:end] = True
    assert (covered == spoken).all() and (np.diff(spans) <= size).all()
    steps, overlapping = np.diff(spans[:, 0]), spans[1:, 0] <= spans[:-1, 1]
    assert (steps > 0).all() and (steps[overlapping] <= hop).all()


def test_digital_silence_is_no_margin():
    spoken = marks([(50, 40), (50, 0)])
    (part,) = equal_parts(spoken, np.arange(len(spoken)) >= 45, 800)
    assert part.spans.tolist() == [[45, 90 + MARGIN]]


def test_a_blip_gets_a_window_only_if_it_is_all_there_is():
    assert [p.spans.tolist() for p in windows(marks([(5, 9), (50, 30)]), 150, 75)] == [[[64, 94]]]
    assert [p.spans.tolist() for p in windows(marks([(5, 9)]), 150, 75)] == [[[5, 14]]]
