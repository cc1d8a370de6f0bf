import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import multivariate_normal

from helpers import clusters, encoded, task_for
from oracles import network_of
from spkframe import Frames, component, optimise
from spkframe_plugins.models.voiceprint import family as voiceprint
from spkframe_plugins.models.voiceprint import printer


def adapted(task, **settings):
    return optimise(component("algo", "map", relevance=10.0, **settings), task).model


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
