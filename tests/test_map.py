from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

from helpers import clusters, encoded, task_for
from oracles import network_of
from spkframe import Frames, Shard, component, optimise
from spkframe_plugins.models import printer, voiceprint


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


def test_voiceprint_scores_are_normalised_likelihood_ratios():
    """Written with densities and sampling, where the model has moments and closed forms."""
    task = task_for(clusters(frames=400), "voiceprint", kernels=2, covariance_relevance=50.0)
    model, data, rng = adapted(task), encoded(task), np.random.default_rng(0)
    aligners = network_of(model.aligners)

    def aligned(x):
        return np.hstack([softmax(aligners.log_terms(member, x), axis=1) for member in range(2)])

    weights = aligned(np.vstack(data)).sum(0) / (2 * task.frames.count)
    population = [
        *map(
            multivariate_normal,
            model.printer.population.means,
            model.printer.population.covariances,
        )
    ]
    for kernel, eta in zip(population, aligned(np.vstack(data)).T, strict=True):
        assert_allclose(kernel.cov, np.cov(np.vstack(data).T, aweights=eta, bias=True), atol=0.02)

    def own(kernel, eta, x):
        mean = (eta @ x + 10 * kernel.mean) / (eta.sum() + 10)
        scatter = ((x - mean).T * eta) @ (x - mean) + 10 * np.outer(
            kernel.mean - mean, kernel.mean - mean
        )
        return multivariate_normal(mean, (scatter + 50 * kernel.cov) / (eta.sum() + 50))

    test, expected = data[0], []
    counts = aligned(test).sum(0)
    say = aligned(test) / (counts + voiceprint.BALANCE + counts.mean())
    for x in data:
        pairs = [
            (own(kernel, eta, x), kernel)
            for kernel, eta in zip(population, aligned(x).T, strict=True)
        ]
        used = aligned(x).sum(0) + 10 * len(weights) * weights
        preference = printer.WEIGHT_SHARE * np.log(used / used.sum() / weights)
        typical = np.array(
            [a.logpdf(draws := b.rvs(200_000, rng)) - b.logpdf(draws) for a, b in pairs]
        )
        ratio = (
            say * np.transpose([a.logpdf(test) - b.logpdf(test) for a, b in pairs])
        ).sum() / say.sum()
        ratio += say.sum(0) @ preference / say.sum()
        bias = printer.BIAS_SHARE * weights @ (typical.mean(1) + preference)
        variance = weights @ typical.var(1) + np.cov(preference, aweights=weights, bias=True)
        expected.append((ratio - bias) / np.sqrt(variance))
    assert_allclose(model.scores(task.frames.gather())[0] / len(test), expected, atol=0.01)


@pytest.mark.parametrize("speakers", [2, 3, 6, 15])
def test_voiceprints_tell_apart_speakers_who_have_nothing_in_common(speakers):
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 3, (speakers, 12))
    train, test = ([rng.normal(centre, 1, (900, 12)) for centre in centres] for _ in range(2))
    task = task_for(train, "voiceprint", "lbg")
    shard = Frames.of(test, range(speakers)).encoded(task.encoder).gather()
    assert optimise(component("algo", "map"), task).model.scores(shard).argmax(1).tolist() == [
        *range(speakers)
    ]
