import numpy as np
import pytest
from scipy.stats import norm

from spkframe import SpkframeError
from spkframe.scoring.calibration import LlrCalibration

rng = np.random.default_rng(0)
IS_TARGET, SECONDS = rng.random(60_000) < 0.2, rng.choice([1.0, 8.0], 60_000)
TARGET_MEAN = {1.0: 1.0, 8.0: 3.0}
SCORES = 40 + 5 * rng.normal(IS_TARGET * np.where(SECONDS == 1, *TARGET_MEAN.values()))
FITTED = LlrCalibration.fit(SCORES, IS_TARGET, SECONDS)


@pytest.mark.parametrize("seconds", TARGET_MEAN)
def test_it_finds_the_likelihood_ratio_of_each_length(seconds):
    deviates = np.linspace(-1, 3, 9)
    expected = norm.logpdf(deviates, TARGET_MEAN[seconds]) - norm.logpdf(deviates)
    found = FITTED.llr(40 + 5 * deviates[None], np.array([seconds]))
    assert found[0] == pytest.approx(expected, abs=0.2)


def test_lengths_that_it_never_saw_make_it_no_surer():
    shorter, short, long, longer = FITTED.llr(np.full(4, 60.0), np.array([0.1, 1, 8.1, 600]))
    assert 0 < shorter < short < long == longer


def test_a_clean_split_gives_moderate_odds():
    scores = np.array([-2.0, -1, 1, 2])
    llrs = LlrCalibration.fit(scores, scores > 0, np.ones(4)).llr(scores, np.ones(4))
    assert (np.diff(llrs) > 0).all() and np.abs(llrs).max() < 3


def test_it_takes_both_kinds_of_trial():
    with pytest.raises(SpkframeError, match="both target and impostor"):
        LlrCalibration.fit(SCORES, np.zeros_like(IS_TARGET), SECONDS)
