"""Speakers with numbers of private kernels of their own, and speakers who are merged."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import norm

from helpers import clusters, encoded, steps, task_for
from spkframe import Shard, SpkframeError, component, train


def kernels_of(model, speaker, count):
    rows = np.append(
        np.arange(model.shared), model.shared + speaker * model.private + np.arange(count)
    )
    return (
        model.kernels.means[rows],
        model.kernels.variances[rows],
        model.weights[speaker, : len(rows)],
    )


def test_em_with_uneven_private_kernels_follows_the_equations():
    private = [3, 0, 1]
    task = task_for(clusters(), "sigma_pnn", shared=2, private=private, beta_max=1.0)
    before, after = (step.model for step in steps(task, "em", 3)[-2:])
    for speaker, (count, frames) in enumerate(zip(private, encoded(task), strict=True)):
        means, variances, weights = kernels_of(before, speaker, count)
        terms = np.log(weights) + norm.logpdf(frames[:, None], means, np.sqrt(variances)).sum(2)
        shard = Shard(frames, np.array([len(frames)]), np.array([speaker]))
        assert before.scores(shard)[0, speaker] == pytest.approx(
            logsumexp(terms, 1).sum(), rel=1e-5
        )
        shares = np.exp(terms - logsumexp(terms, 1, keepdims=True))
        means, _, weights = kernels_of(after, speaker, count)
        assert_allclose(weights, shares.mean(0), atol=2e-5)
        assert_allclose(means[2:], (shares.T @ frames / shares.sum(0)[:, None])[2:], atol=2e-4)
    assert after.size == (2 + 4) * 2 * 4 + (5 + 2 + 3) - 3


def test_uneven_kernels_go_by_name_and_survive_enrolment():
    data = dict(zip("cab", clusters(), strict=True))
    settings = {"frontend": "precomputed", "model": "sigma_pnn", "model.shared": 2}
    recogniser = train(data, **settings, model__private={"c": 1, "a": 3, "b": 2}, false_accept=None)
    recogniser.enrol("c", data["c"], force=True).enrol("d", clusters(seed=1)[0], force=True)
    assert ((recogniser.model.weights > 1e-9).sum(1) - 2).tolist() == [3, 2, 1, 3]
    with pytest.raises(SpkframeError, match="a number for each speaker"):
        component("model", "sigma_pnn", private=[1, 2]).for_speakers(("a", "b", "c"))


def test_merging_two_speakers_pools_their_frames():
    task = task_for(clusters(), "gmm", kernels=1)
    merged = steps(task, "em", 1)[-1].model.merged(2, 0)
    frames = np.vstack(encoded(task)[::2])
    assert_allclose(merged.kernels.means[0], frames.mean(0), atol=1e-4)
    assert_allclose(merged.kernels.variances[0], frames.var(0), atol=1e-4)
