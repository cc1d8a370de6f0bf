import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import confusion_matrix, log_loss, roc_curve
from sklearn.utils.class_weight import compute_sample_weight

from spkframe.scoring.detection import ScoredTrials

rng = np.random.default_rng(0)
IS_TARGET = rng.random(3000) < 0.2
LLRS = rng.normal(np.where(IS_TARGET, 3, -2), 2.5)


def by_scikit_learn(llrs, is_target, prior):
    false_accept, hit, _ = roc_curve(is_target, llrs)
    balanced = compute_sample_weight("balanced", is_target)
    best = IsotonicRegression().fit_transform(llrs, is_target, sample_weight=balanced)
    accepted = prior * np.exp(llrs) > 1 - prior
    (_, let_in), (missed, _) = confusion_matrix(is_target, accepted, normalize="true")
    default = min(prior, 1 - prior)
    return {
        "eer": brentq(lambda rate: 1 - rate - np.interp(rate, false_accept, hit), 0, 1),
        "min_dcf": (prior * (1 - hit) + (1 - prior) * false_accept).min() / default,
        "act_dcf": (prior * missed + (1 - prior) * let_in) / default,
        "cllr": log_loss(is_target, expit(llrs), sample_weight=balanced) / np.log(2),
        "min_cllr": log_loss(is_target, best, sample_weight=balanced) / np.log(2),
    }


@pytest.mark.parametrize("prior", [0.01, 0.3, 0.9])
@pytest.mark.parametrize("llrs", [LLRS, LLRS.round()], ids=["distinct", "tied"])
def test_figures_are_scikit_learns(llrs, prior):
    expected = by_scikit_learn(llrs, IS_TARGET, prior)
    assert ScoredTrials(llrs, IS_TARGET, prior).figures() == pytest.approx(expected, abs=1e-8)


def test_a_weight_repeats_a_trial():
    weights = np.random.default_rng(1).integers(3, size=len(LLRS))
    expected = by_scikit_learn(LLRS.repeat(weights), IS_TARGET.repeat(weights), 0.05)
    found = ScoredTrials(LLRS, IS_TARGET, 0.05).figures(weights)
    assert found == pytest.approx(expected, abs=1e-8)


def test_scores_that_say_nothing_cost_one_bit():
    figures = ScoredTrials(np.zeros(len(LLRS)), IS_TARGET, 0.01).figures()
    assert list(figures.values()) == pytest.approx([0.5, 1, 1, 1, 1])


def test_resampling_varies_a_figure_as_much_as_other_speakers_would():
    def experiment(rng):
        speakers = rng.integers(30, size=(3000, 2))
        speakers[:900, 1] = speakers[:900, 0]
        is_target = speakers[:, 0] == speakers[:, 1]
        ease = rng.normal(3, 2, 30)[speakers[:, 0]]
        llrs = rng.normal(np.where(is_target, ease, -3), 1.5)
        return ScoredTrials(llrs, is_target, 0.01), speakers

    rng = np.random.default_rng(2)
    spread = np.std([experiment(rng)[0].figures()["eer"] for _ in range(100)])
    resampled = [ScoredTrials.resampled(*experiment(rng))["eer"].std() for _ in range(3)]
    assert np.mean(resampled) == pytest.approx(spread, rel=0.3)
