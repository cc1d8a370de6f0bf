import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from helpers import clusters, task_for
from spkframe import Frames, NarrowBand, Shard, Standardiser, component, optimise, viewed
from spkframe.features.shard import traits_of

RNG = np.random.default_rng(0)
FRAMES = (3 + RNG.normal(size=(2000, 5)) @ RNG.normal(size=(5, 5))).astype(np.float32)
VIEW = RNG.normal(size=(5, 2))


@pytest.fixture(scope="module")
def fitted():
    frames = Frames.of([FRAMES], [0])
    encoder = Standardiser.fit(frames)
    return encoder(FRAMES), NarrowBand.fit(frames, VIEW, encoder)


def wide_then_call(frames):
    traits = traits_of([1.0, 1.0], narrow=[False, True])
    return Shard(
        np.vstack([frames, frames]), np.full(2, len(frames)), np.zeros(2, int), traits=traits
    )


def test_a_call_is_scored_with_the_regression_on_what_it_keeps(fitted):
    frames, band = fitted
    kept = np.column_stack([np.ones(len(FRAMES)), FRAMES @ VIEW])
    wide, call = np.split(band.to_score(wide_then_call(frames)).values, 2)
    assert_array_equal(wide, frames)
    assert_allclose(call, kept @ np.linalg.lstsq(kept, frames)[0], atol=5e-3)


def test_a_call_is_learnt_with_the_populations_scatter_in_what_it_lacks(fitted):
    frames, band = fitted
    call = np.split(band.to_learn(wide_then_call(frames)).values, 2)[1]
    assert_allclose(call @ band.view, frames @ band.view, atol=1e-4)
    assert_allclose(np.cov(call.T), np.cov(frames.T), atol=0.1)


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
def test_a_mixtures_marginal_is_the_density_of_the_view(covariance):
    task = task_for(clusters(speakers=1, dims=5), "gmm", kernels=2, covariance=covariance)
    model, view = optimise(component("algo", "em"), task).model, np.linalg.qr(VIEW).Q
    kernels, shard = model.kernels, viewed(task.frames.gather(), view)
    full = kernels.covariances if covariance == "full" else map(np.diag, kernels.variances)
    logs = [
        multivariate_normal(mean @ view, view.T @ own @ view).logpdf(shard.values)
        for mean, own in zip(kernels.means, full, strict=True)
    ]
    expected = logsumexp(logs, axis=0, b=model.weights.T).sum()
    assert_allclose(model.marginal(view).scores(shard), expected, rtol=1e-5)
