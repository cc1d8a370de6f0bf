from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from helpers import clusters, encoded, task_for
from oracles import network_of
from spkframe import Frames, Shard, component, optimise


def adapted(task, **settings):
    return optimise(component("algo", "map", relevance=10.0, **settings), task).model


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
def test_adaptation_follows_reynolds(covariance):
    task = task_for(clusters(), "gmm", kernels=3, covariance=covariance)
    model = adapted(task)
    background, ours = network_of(model.background), network_of(model.mixture)
    for speaker, x in enumerate(encoded(task)):
        eta = background.responsibilities([x])[0]
        alpha = eta.sum(0) / (eta.sum(0) + 10)
        weights = alpha * eta.mean(0) + (1 - alpha) * background.weights[0]
        assert_allclose(ours.weights[speaker], weights / weights.sum(), atol=1e-5)
        for a, own, (mean, spread), actual in zip(
            alpha, (eta / eta.sum(0)).T, background.kernels[0], ours.kernels[speaker], strict=True
        ):
            moved = a * (own @ x) + (1 - a) * mean
            second = (
                a * (x.T * own) @ x
                + (1 - a) * (spread + np.outer(mean, mean))
                - np.outer(moved, moved)
            )
            assert_allclose(actual[0], moved, atol=1e-4)
            assert_allclose(
                actual[1], second if covariance == "full" else np.diag(np.diag(second)), atol=1e-4
            )


def test_aligned_scores_are_the_lower_bound_of_em():
    task = task_for(clusters(), "sigma_pnn", shared=2, private=2)
    model, shard = adapted(task), task.frames.gather()
    background, ours = network_of(model.background), network_of(model.mixture)
    bound, exact = np.zeros((2, 3, 3))
    for row, x in enumerate(encoded(task)):
        eta = background.responsibilities([x])[0]
        for speaker in range(3):
            bound[row, speaker] = (eta * (ours.log_terms(speaker, x) - np.log(eta))).sum()
            exact[row, speaker] = logsumexp(ours.log_terms(speaker, x), axis=1).sum()
    assert_allclose(model.scores(shard), bound, rtol=1e-5)
    assert_allclose(adapted(task, exact=True).scores(shard), exact, rtol=1e-5)


def test_the_background_model_comes_from_the_background_corpus():
    task = task_for(clusters(), "gmm", kernels=1)
    others = Frames.of(clusters(seed=5), range(3)).encoded(task.encoder)
    model = adapted(replace(task, background=others))
    assert_allclose(model.background.kernels.means[0], others.gather().values.mean(0), atol=1e-4)


@pytest.mark.parametrize("family", ["gmm", "pmn", "voiceprint"])
def test_enrolling_in_two_parts_equals_training_on_the_whole(family):
    task = task_for(clusters(), family, kernels=3)
    model, x = adapted(task), encoded(task)[2].astype(np.float32)
    again = model.only(np.arange(2))
    for part in (x[:50], x[50:]):
        again = again.enrol(Shard(part, np.array([len(part)]), np.array([2])))
    assert_allclose(
        again.scores(task.frames.gather()), model.scores(task.frames.gather()), rtol=1e-3, atol=1e-3
    )
