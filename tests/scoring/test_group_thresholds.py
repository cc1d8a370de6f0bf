"""Voices are drawn from a known model, and the strangers who pass are counted."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from spkframe import Evidence, Frames, Recogniser, Shard
from spkframe.scoring.group_thresholds import GroupThresholds, ImpostorScores, shortness
from spkframe.training.pretrained import emptied
from spkframe.training.recipe import Recipe

DIMS = 100


def voices(count, alike, rng):
    """Any two have a cosine of about `alike`, give or take 0.1."""
    return np.sqrt(alike) * np.eye(1, DIMS) + rng.normal(
        0, np.sqrt((1 - alike) / DIMS), (count, DIMS)
    )


def shard(vectors):
    return Shard(vectors.astype(np.float32), np.ones(len(vectors), int), np.arange(len(vectors)))


@pytest.fixture(scope="module")
def empty():
    """Plain cosines, with thresholds from voices that have nothing in common."""
    recipe = Recipe.named(frontend="precomputed", model="cosine", scorer="raw")
    state = emptied(recipe.fit_model(Frames.of([np.ones((1, DIMS))], [0])).recogniser.state)
    scores = np.random.default_rng(0).normal(0, DIMS**-0.5, 200_000)
    impostors = ImpostorScores.fit(scores, np.ones_like(scores))
    return replace(state, thresholds=GroupThresholds(0.05, impostors, impostors))


def with_group(empty, vectors):
    return empty.enrolled([f"s{n}" for n in range(len(vectors))], shard(vectors))


@pytest.mark.parametrize("rate", [0.05, 0.01])
@pytest.mark.parametrize(("size", "alike"), [(1, 0.15), (2, 0.15), (4, 0.15), (8, 0.3), (40, 0.5)])
def test_strangers_as_alike_as_the_group_pass_at_no_more_than_the_rate(empty, size, alike, rate):
    rng, identified, verified = np.random.default_rng(1), [], []
    strangers = shard(voices(1000, alike, rng))
    for _ in range(60):
        state = with_group(empty, voices(size, alike, rng))
        scores, rule = state.scores(state.evidence(strangers)), state.thresholds
        identified.append(np.mean(scores.max(1) > rule.to_identify(size, rate)))
        verified.append(np.mean(scores > rule.to_verify(size, rate)))
    assert np.mean(identified) < 1.2 * rate and np.mean(verified) < 1.2 * rate


def test_a_large_group_of_unlike_voices_gets_the_normal_quantile(empty):
    rule = with_group(empty, voices(64, 0, np.random.default_rng(2))).thresholds
    assert rule.to_verify(64, 0.01) == pytest.approx(stats.norm.isf(0.01) / 10, abs=0.01)
    assert rule.to_identify(64, 0.05) == pytest.approx(
        stats.norm.ppf(0.95 ** (1 / 64)) / 10, abs=0.015
    )


def test_one_person_alone_is_verified_more_strictly_than_among_unlike_others(empty):
    group = voices(8, 0, np.random.default_rng(3))
    alone, among = (with_group(empty, group[:n]).thresholds.to_verify(n, 0.05) for n in (1, 8))
    assert alone > among + 0.1


def test_one_voice_under_two_names_does_not_lock_everyone_out(empty):
    twice = voices(1, 0, np.random.default_rng(4)).repeat(2, 0)
    assert with_group(empty, twice).thresholds.to_identify(2, 0.05) < 0.55


def test_removal_leaves_no_trace_in_the_thresholds(empty):
    group = voices(3, 0.3, np.random.default_rng(5))
    model = Recogniser(with_group(empty, group))
    for count in (2, 1):
        left = model.remove(f"s{count}").state.thresholds.to_identify(count, 0.05)
        assert left == with_group(empty, group[:count]).thresholds.to_identify(count, 0.05)
    assert model.remove("s0").state.thresholds.pairs == 0


def test_thresholds_follow_the_length_of_speech_and_calls():
    rng = np.random.default_rng(6)
    short = shortness(rng.uniform(1, 8, 400_000)) + shortness(rng.uniform(1, 8, 400_000))
    wide = ImpostorScores.fit(rng.normal(0.2 - 0.1 * short, 0.2 - 0.1 * short), short)
    calls = replace(wide, level=wide.level + np.array([0.3, 0]))
    rule = GroupThresholds(0.05, wide, calls, pairs=10**6)
    ones, seconds, narrow = np.ones(3), np.array([1, 9, 9]), np.array([False, False, True])
    found = rule.to_verify(
        1, 0.05, Evidence(ones[:, None], ones, ones[:1], 0, None, seconds, narrow)
    )
    expected = stats.norm.isf(0.05, [0.15, 0.19, 0.49], [0.15, 0.19, 0.19])
    assert found == pytest.approx(expected, abs=0.01)
