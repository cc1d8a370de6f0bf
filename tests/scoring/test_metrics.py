import numpy as np
import pytest
from scipy.stats import binomtest, bootstrap, norm
from sklearn.metrics import det_curve

from spkframe.scoring.metrics import Tradeoff, accuracy_interval, detection_rate

rng = np.random.default_rng(0)


TRUTH = rng.integers(10, size=4000)


SCORES = rng.normal(2 * np.eye(10)[TRUTH])


def test_eer_and_min_dcf():
    false_accept, miss, _ = det_curve(np.eye(10)[TRUTH].ravel(), SCORES.ravel())
    tradeoff = Tradeoff.of(SCORES, TRUTH)
    assert tradeoff.eer == pytest.approx(norm.sf(1), abs=0.01)
    assert tradeoff.min_dcf == pytest.approx((0.01 * miss + 0.99 * false_accept).min() / 0.01)


def test_equal_scores_detect_nothing():
    tradeoff = Tradeoff.of(np.zeros((20, 2)), np.arange(20) % 2)
    assert (tradeoff.eer, tradeoff.min_dcf, tradeoff.min_cllr) == pytest.approx((0.5, 1, 1))


def test_detection_needs_the_right_name_and_a_score_over_the_strangers():
    strangers = np.column_stack([np.arange(101.0), np.zeros(101)])
    scores = np.array([[96, 0], [94, 0], [0, 99], [97, 98]])
    assert detection_rate(scores, np.array([0, 0, 1, 0]), strangers) == 0.5


def test_the_interval_resamples_speakers():
    speakers = np.arange(30).repeat(40)
    right = np.random.default_rng(1).random(1200) < np.where(speakers < 4, 0.2, 0.97)
    expected = bootstrap(
        [right.reshape(30, 40).mean(1)], np.mean, method="percentile", rng=0
    ).confidence_interval
    assert accuracy_interval(right, speakers) == pytest.approx(expected, abs=0.01)


def test_a_perfect_score_still_has_an_interval():
    expected = binomtest(60, 60).proportion_ci(method="wilson")
    assert accuracy_interval(np.ones(60, bool), np.arange(60) % 6) == pytest.approx(
        expected, abs=1e-4
    )
