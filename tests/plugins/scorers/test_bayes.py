from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose
from scipy.special import expit

from spkframe import Evidence, component


def test_priors_by_frames_follow_bayes_rule():
    evidence = Evidence(np.log([[0.3, 0.2, 0.1]]), np.array([1]), np.array([100, 200, 700]))
    joint = np.array([0.3 * 0.1, 0.2 * 0.2, 0.1 * 0.7])
    bayes = component("scorer", "bayes")
    assert_allclose(expit(replace(bayes, priors="frames").scores(evidence)[0]), joint / joint.sum())
    assert_allclose(expit(bayes.scores(evidence)[0]), [1 / 2, 1 / 3, 1 / 6])
