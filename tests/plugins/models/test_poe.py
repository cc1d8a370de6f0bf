import os
import pickle
import platform
import subprocess
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logsumexp
from scipy.stats import kstest, norm, truncnorm

from helpers import clusters, task_for
from spkframe import Shard, component, optimise
from spkframe.numerics.lanes import WIDTH
from spkframe_plugins.models.poe import partition
from spkframe_plugins.models.poe.family import Products

BOX = 6


def experts(rng, count, dims):
    parts = [
        rng.normal(-1, 1, (count, 1)),
        rng.normal(0, 1.5, (count, dims)),
        rng.normal(0, 0.7, (count, dims)),
    ]
    return np.hstack(parts).astype(np.float32)


def unpack(parameters):
    parameters = parameters.astype(float)
    means, log_variances = np.hsplit(parameters[:, 1:], 2)
    return expit(parameters[:, 0]), means, np.exp(log_variances / 2)


def log_product(parameters, x):
    weights, means, deviations = unpack(parameters)
    gaussians = norm.pdf(x[:, None], means, deviations).prod(2)
    return np.log(weights * gaussians + (1 - weights) / (2 * BOX) ** x.shape[1]).sum(1)


def exact_log_z(parameters):
    """A sum over every pattern of Gaussians switched on, each integrated over the box."""
    weights, means, deviations = unpack(parameters)
    log_volume, terms = means.shape[1] * np.log(2 * BOX), []
    for on in map(np.array, product([False, True], repeat=len(weights))):
        term = np.log(weights[on]).sum() + (np.log1p(-weights[~on]) - log_volume).sum()
        if not on.any():
            terms.append(term + log_volume)
            continue
        spread = (deviations[on] ** -2).sum(0) ** -0.5
        centre = spread**2 * (means[on] / deviations[on] ** 2).sum(0)
        height = (
            norm.logpdf(centre, means[on], deviations[on]).sum() - norm.logpdf(0, 0, spread).sum()
        )
        terms.append(
            term
            + height
            + np.log(norm.cdf(BOX, centre, spread) - norm.cdf(-BOX, centre, spread)).sum()
        )
    return logsumexp(terms)


def reconstruct(parameters, x, k, seed=0):
    """The batch holds the reconstructions afterwards."""
    batch = x[None].astype(np.float32)
    return Products(parameters[None], 0.01).contrast(batch, k, np.random.default_rng(seed))[
        0
    ], batch[0]


@pytest.mark.parametrize("count", [3, 150])
def test_scores_are_the_product_of_uni_gauss_experts(count):
    rng = np.random.default_rng(0)
    parameters, x = experts(rng, count, 3), rng.uniform(-BOX, BOX, (100, 3)).astype(np.float32)
    scores = Products(parameters[None], 0.01).scores(
        Shard(x, np.ones(100, int), np.zeros(100, int))
    )
    assert_allclose(scores[:, 0], log_product(parameters, x), rtol=1e-5)


@pytest.mark.parametrize("k", [1, 3])
def test_the_gradient_matches_finite_differences(k):
    rng = np.random.default_rng(1)
    parameters, x = experts(rng, 4, 3), rng.normal(size=(100, 3)).astype(np.float32)
    gradient, fantasies = reconstruct(parameters, x, k)

    def contrast(moved):
        return log_product(moved, x).mean() - log_product(moved, fantasies).mean()

    nudges = 1e-5 * np.eye(parameters.size).reshape(-1, *parameters.shape)
    expected = [
        (contrast(parameters + nudge) - contrast(parameters - nudge)) / 2e-5 for nudge in nudges
    ]
    assert np.abs(expected).max() > 0.05
    assert_allclose(gradient.ravel(), expected, atol=1e-4)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only there do the widths differ")
def test_a_seed_gives_the_same_draws_at_the_other_vector_width():
    # To name AVX-512 and then withdraw it gives its wide tiles on any processor.
    features = "+sse2" if WIDTH == 64 else "+sse2,+avx512f,-avx512f"
    code = (
        "import pickle, sys; from spkframe.numerics.lanes import WIDTH\n"
        "model, batch, rng = pickle.load(sys.stdin.buffer); model.contrast(batch, 2, rng)\n"
        "pickle.dump((WIDTH, batch), sys.stdout.buffer)"
    )
    rng = np.random.default_rng(0)
    model = Products(experts(rng, 4, 3)[None], 0.01)
    batch = rng.normal(0, 3, (1, 150, 3)).astype(np.float32)
    width, theirs = pickle.loads(
        subprocess.check_output(
            [sys.executable, "-c", code],
            input=pickle.dumps((model, batch, rng)),
            env=os.environ | {"NUMBA_CPU_FEATURES": features},
        )
    )
    model.contrast(batch, 2, rng)
    assert width != WIDTH
    assert_allclose(batch, theirs, atol=1e-4)


def draws(parameters, start, k):
    x = np.full((64, 1), start)
    return np.concatenate([reconstruct(parameters, x, k, seed)[1][:, 0] for seed in range(150)])


def test_one_gibbs_step_draws_from_the_known_distribution():
    parameters = np.float32([[-1, 5, np.log(4)], [-2, 2, 0]])
    weights, means, deviations = (each.ravel() for each in unpack(parameters))
    gaussian = weights * norm.pdf(3, means, deviations)
    chance = gaussian / (gaussian + (1 - weights) / (2 * BOX))

    def cdf(x):
        total = (1 - chance).prod() * (x + BOX) / (2 * BOX)
        for on in map(np.array, [(True, False), (False, True), (True, True)]):
            spread = (deviations[on] ** -2).sum() ** -0.5
            centre = spread**2 * (means[on] / deviations[on] ** 2).sum()
            limits = (np.array([-BOX, BOX]) - centre) / spread
            total = total + np.where(on, chance, 1 - chance).prod() * truncnorm.cdf(
                x, *limits, centre, spread
            )
        return total

    assert kstest(draws(parameters, 3.0, 1), cdf).statistic < 0.02


def test_many_gibbs_steps_reach_the_products_own_density():
    parameters, grid = experts(np.random.default_rng(2), 3, 1), np.linspace(-BOX, BOX, 4000)
    mass = np.cumsum(np.exp(log_product(parameters, grid[:, None])))
    assert (
        kstest(draws(parameters, -5.0, 30), lambda x: np.interp(x, grid, mass / mass[-1])).statistic
        < 0.02
    )


@pytest.fixture(scope="module")
def trained():
    task = task_for(clusters(frames=600), "poe", "random", experts=8)
    return task, optimise(component("algo", "cd"), task)


def test_log_z_matches_exact_enumeration(trained):
    model = trained[1].model
    assert_allclose(model.log_z, [exact_log_z(own) for own in model.parameters], atol=0.1)


def test_a_poor_effective_sample_size_draws_more_samples(trained, monkeypatch):
    task, training = trained
    monkeypatch.setattr(partition, "WIDENING", 60)
    log_z, diagnostics = partition.log_partitions(task, replace(training.model, log_z=None), BOX)
    assert diagnostics["z_samples"] > training.step.diagnostics["z_samples"]
    assert_allclose(log_z, [exact_log_z(own) for own in training.model.parameters], atol=0.2)


def test_raw_scores_are_no_density(trained):
    task = replace(trained[0], family=component("model", "poe", experts=8, estimate_z=False))
    model = optimise(component("algo", "cd", max_iter=1), task).model
    assert model.log_likelihood(task.frames.gather()) is None
