"""The i-vector model against its equations, written out in float64 for one utterance at a time."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import multivariate_normal, norm

from spkframe import Frames, Task, component, optimise
from spkframe_plugins.models.ivector import statistics

KERNELS, DIMS = 3, 4


def voices(seed, speakers=12):
    """Speakers shift three sounds, each in its own way, and sessions shift them a little."""
    rng, fixed = np.random.default_rng(seed), np.random.default_rng(0)
    sounds, shifts = 4 * fixed.normal(size=(KERNELS, DIMS)), fixed.normal(size=(KERNELS, DIMS, 4))
    own = 0.3 * fixed.normal(size=(speakers, 4))
    labels = np.arange(speakers).repeat(4)
    means = [sounds + shifts @ rng.normal(own[speaker], 0.03) for speaker in labels]
    return Frames.of([rng.normal(m[rng.integers(KERNELS, size=150)]) for m in means], labels)


def task_of(**settings):
    family = component("model", "ivector", **{"kernels": KERNELS, "rank": 4, **settings})
    return Task.of(family, component("init", "lbg"), voices(1))


def densities(ubm, frames):
    deviations = np.sqrt(ubm.kernels.variances)
    logs = norm.logpdf(frames[:, None], ubm.kernels.means, deviations).sum(2)
    return logs + np.log(ubm.weights[0])


def posterior(model, frames):
    """The counts, the centred sums, and w's mean and covariance, in the frames' own units."""
    means, variances = model.ubm.kernels.means, model.ubm.kernels.variances
    responsibilities = softmax(densities(model.ubm, frames), axis=1)
    counts = responsibilities.sum(0)
    first = (responsibilities.T @ frames - counts[:, None] * means).ravel()
    t, inverse = in_frame_units(model), np.diag(1 / variances.ravel())
    precision = np.eye(model.rank) + t.T @ inverse @ np.diag(counts.repeat(DIMS)) @ t
    covariance = np.linalg.inv(precision)
    return counts, first, covariance @ t.T @ inverse @ first, covariance


def in_frame_units(model):
    return (model.loadings * np.sqrt(model.ubm.kernels.variances)[..., None]).reshape(
        -1, model.rank
    )


@pytest.mark.parametrize("rank", [4, 5])
def test_an_update_is_its_equations(rank, monkeypatch):
    monkeypatch.setattr("spkframe_plugins.models.ivector.variability.AT_ONCE", 7)
    task = task_of(rank=rank)
    model, shard = task.family.start(task), task.frames.gather()
    second, cross, prior = np.zeros((KERNELS, rank, rank)), 0, 0
    for frames in np.split(shard.values, shard.starts[1:]):
        counts, first, mean, covariance = posterior(model, frames)
        moment = covariance + np.outer(mean, mean)
        second += counts[:, None, None] * moment
        cross += np.outer(first, mean)
        prior += moment / len(shard.lengths)
    likeliest = cross.reshape(KERNELS, DIMS, rank) @ np.linalg.inv(second)
    updated, _ = model.reestimate(task.frames.total(model.accumulate))
    expected = likeliest.reshape(-1, rank) @ np.linalg.cholesky(prior)
    assert_allclose(in_frame_units(updated), expected, atol=1e-5)


def test_the_objective_is_the_frames_joint_density_where_alignment_is_certain():
    task = task_of()
    model, frames = task.family.start(task), task.frames.gather().values[:40]
    frames = frames[softmax(densities(model.ubm, frames), axis=1).max(1) > 0.9999]
    kernels = densities(model.ubm, frames).argmax(1)
    t = in_frame_units(model).reshape(KERNELS, DIMS, -1)[kernels].reshape(-1, model.rank)
    covariance = np.diag(model.ubm.kernels.variances[kernels].ravel()) + t @ t.T
    joint = multivariate_normal(model.ubm.kernels.means[kernels].ravel(), covariance)
    expected = joint.logpdf(frames.ravel()) + np.log(model.ubm.weights[0, kernels]).sum()
    found = Frames.of([frames], [0]).total(model.accumulate).objective
    assert len(frames) > 20 and found == pytest.approx(expected, abs=0.01)


def test_the_objective_never_falls():
    task = task_of(kernels=8, rank=6)
    steps = component("algo", "em").steps(task, task.family.start(task))
    gains = np.diff([step.objective for step in islice(steps, 40)])
    assert gains.min() > -1e-7 and gains.sum() > 0.05  # float32's rounding, and a real climb


def test_statistics_on_disk_give_the_same_model(monkeypatch):
    expected = optimise(component("algo", "em", max_iter=2), task_of()).model
    monkeypatch.setattr(statistics, "IN_MEMORY", 0)
    found = optimise(component("algo", "em", max_iter=2), task_of()).model
    assert np.array_equal(found.templates, expected.templates)


@pytest.mark.parametrize("backend", ["cosine", "plda"])
def test_it_names_speakers_from_their_posterior_means(backend):
    task = task_of(backend=backend)
    model = optimise(component("algo", "em"), task).model
    test = voices(2).encoded(task.encoder).gather()
    assert (model.scores(test).argmax(1) == test.speakers).mean() > 0.9
    first = replace(test, values=test.values[:150], lengths=test.lengths[:1])
    ivector = model.extractor.ivectors(model.summarise(first))[0]
    assert_allclose(ivector, posterior(model.extractor, first.values)[2], atol=1e-4)
