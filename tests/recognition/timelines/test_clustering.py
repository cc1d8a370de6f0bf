"""Diarising, grouping and auditing on made-up embeddings, whose voices are known."""

import itertools

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from spkframe.numerics.linkage import renumbered, unit
from spkframe.recognition.timelines.auditing import findings
from spkframe.recognition.timelines.clustering import Clusters, by_voice, threshold_for_recordings
from spkframe.recognition.timelines.diarisation import _best_path, who_speaks

DIMS = 192


def embedded(speakers, within, between=0.0):
    """Unit vectors with about these cosines within a voice and between two."""
    rng = np.random.default_rng(0)
    room, *centres = unit(rng.normal(size=(max(speakers) + 2, DIMS)))
    noise = unit(rng.normal(size=(len(speakers), DIMS)))
    parts = np.sqrt([between, within - between, 1 - within])
    return unit(parts[0] * room + parts[1] * np.array(centres)[speakers] + parts[2] * noise)


def conversation(speakers, turns=24):
    """Each window's speaker and times: turns of four overlapping windows, half a second apart."""
    starts = (5 * np.arange(turns)[:, None] + np.arange(4)).ravel()
    return np.arange(turns).repeat(4) % speakers, np.column_stack([starts, starts + 1.5])


def test_cohesion_and_fit_are_means_over_pairs():
    labels = np.arange(300) % 2
    vectors = embedded(labels, 0.5)
    clusters, table = Clusters(vectors, np.ones(300), labels), vectors[::2] @ vectors[::2].T
    others = (table.sum(1) - 1) / 149
    np.testing.assert_allclose(clusters.fits()[0][::2], others)
    assert clusters.cohesion[0] == pytest.approx(others.mean(), abs=1e-4)


@pytest.mark.parametrize("speakers", [1, 2, 6])
@pytest.mark.parametrize(("within", "between"), [(0.3, 0.05), (0.65, 0.36)])
def test_speakers_are_counted_though_one_threshold_cannot_suit_both_rooms(
    speakers, within, between
):
    truth, times = conversation(speakers)
    labels, spans = who_speaks(embedded(truth, within, between), times)
    assert labels.tolist() == truth.tolist()
    assert spans[:4].tolist() == [[0, 1.25], [1.25, 2.25], [2.25, 3.25], [3.25, 4.5]]


@pytest.mark.parametrize("count", [1, 2, 3, 5, 96, 200])
def test_a_given_number_of_speakers_is_kept_to(count):
    truth, times = conversation(3)
    labels, _ = who_speaks(embedded(truth, 0.5), times, count)
    assert len(set(labels)) == min(count, len(labels))
    assert count != 3 or labels.tolist() == truth.tolist()


def test_a_cough_is_no_speaker_and_one_window_is_one():
    truth, times = conversation(2)
    truth[10] = 2
    vectors = embedded(truth, 0.5)
    assert set(who_speaks(vectors, times)[0]) == {0, 1}
    assert who_speaks(vectors[:1], times[:1])[0].tolist() == [0]


def test_a_change_without_a_pause_is_placed_within_the_window_that_holds_both():
    truth, starts = np.arange(20) // 10, np.arange(20.0)
    vectors = embedded(truth, 0.9)
    vectors[9] = unit(0.55 * vectors[8] + 0.45 * vectors[11])
    labels, spans = who_speaks(vectors, np.column_stack([starts, starts + 1.5]))
    assert labels.tolist() == truth.tolist()
    assert 9.75 < spans[9, 1] == spans[10, 0] < 10


def test_the_best_path_is_the_best_of_all():
    gains = np.random.default_rng(0).random((7, 3))

    def total(path):
        return gains[range(7), path].sum() - 0.3 * np.count_nonzero(np.diff(path))

    assert tuple(_best_path(gains, 0.3)) == max(itertools.product(range(3), repeat=7), key=total)


@pytest.mark.parametrize("sizes", [[1], [1, 1, 1, 1], [30], [20, 9, 5, 2, 1, 1], [3] * 500])
def test_recordings_are_grouped_however_many_each_voice_has(sizes):
    truth = np.random.default_rng(0).permutation(np.arange(len(sizes)).repeat(sizes))
    vectors = embedded(truth, 0.7, 0.1)
    found = by_voice(vectors, np.ones(len(truth)), threshold_for_recordings(vectors))
    assert adjusted_rand_score(truth, found.labels) == 1
    assert found.labels.tolist() == renumbered(truth).tolist()


def test_an_audit_finds_what_was_planted_and_nothing_else():
    truth = np.append(np.arange(6).repeat(8), [6, 7, 7, 8])
    vectors, names, paths = embedded(truth, 0.7, 0.1), [f"s{n}" for n in truth], [*range(52)]
    assert findings(vectors, names, paths) == ([], [])
    names[0], names[9], names[51] = "s3", "s7", "s2"
    names[38] = names[39] = names[16] = "twin"
    misfiled, pairs = findings(vectors, names, paths)
    assert {each[:3] for each in misfiled} == {
        (0, "s3", "s0"),
        (9, "s7", "s1"),
        (16, "twin", "s2"),
        (51, "s2", None),
    }
    assert [set(each.speakers) for each in pairs] == [{"s4", "twin"}]


def test_an_audit_of_one_name_finds_the_stranger():
    misfiled, pairs = findings(embedded([0, 0, 0, 0, 1], 0.7), ["Ann"] * 5, list("abcde"))
    assert ([each[:3] for each in misfiled], pairs) == ([("e", "Ann", None)], [])
