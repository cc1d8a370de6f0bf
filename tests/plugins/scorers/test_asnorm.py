from dataclasses import replace
from statistics import fmean, pstdev

import numpy as np
import pytest

from spkframe import Evidence, SpkframeError
from spkframe_plugins.scorers.asnorm import Asnorm

COHORT, SPEAKERS = 12, 3
rng = np.random.default_rng(0)
OF_COHORT, OF_TESTS = (rng.normal(size=(rows, COHORT + SPEAKERS)) for rows in (COHORT, 5))


def evidence(means, cohort=COHORT):
    lengths = np.arange(len(means)) + 10
    return Evidence(means * lengths[:, None], lengths, np.ones(means.shape[1]), cohort)


def normalised(of_tests, of_cohort, top=4):
    scorer = Asnorm(top)
    return scorer.scores(replace(evidence(of_tests), norms=scorer.norms(evidence(of_cohort))))


def test_it_is_the_mean_of_both_sides_deviates():
    def deviate(score, others):
        top = sorted(others)[-4:]
        return (score - fmean(top)) / pstdev(top)

    tests, cohort = (s - s[:, :COHORT].mean(1, keepdims=True) for s in (OF_TESTS, OF_COHORT))
    for (row, column), found in np.ndenumerate(normalised(OF_TESTS, OF_COHORT)):
        impostors = [cohort[voice, column] for voice in range(COHORT) if voice != column]
        sides = [deviate(tests[row, column], side) for side in (tests[row, :COHORT], impostors)]
        assert found == pytest.approx(fmean(sides))


def test_how_likely_an_utterance_is_changes_nothing():
    tests, cohort = (s + 50 * rng.normal(size=(len(s), 1)) for s in (OF_TESTS, OF_COHORT))
    assert normalised(tests, cohort) == pytest.approx(normalised(OF_TESTS, OF_COHORT))


def test_other_speakers_change_nothing():
    alone = normalised(OF_TESTS[:, : COHORT + 1], OF_COHORT[:, : COHORT + 1], top=200)
    assert alone == pytest.approx(normalised(OF_TESTS, OF_COHORT, top=200)[:, : COHORT + 1])


def test_without_a_cohort_it_names_the_remedy():
    with pytest.raises(SpkframeError, match=r"data\.background"):
        Asnorm().scores(evidence(OF_TESTS, cohort=0))
