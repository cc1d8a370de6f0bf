from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import multivariate_normal

from helpers import clusters, encoded, task_for
from oracles import network_of
from spkframe import Frames, Shard, Task, component, optimise
from spkframe.features.shard import traits_of
from spkframe_plugins.models.voiceprint.damping import Damping

MEAN_RELEVANCE, COVARIANCE_RELEVANCE = 10.0, 50.0


def by_sampling(speakers, directions):
    """A model, and its functions of the frame written with densities.

    Each function is a row of values: on frames drawn from the population, scaled so that dot
    products are covariances, and lastly its score of a test. Rows combine as the functions do.
    """
    data = clusters(speakers=speakers, frames=400)
    task = task_for(
        [own[:400] for own in data],
        "voiceprint",
        kernels=2,
        covariance_relevance=COVARIANCE_RELEVANCE,
        directions=directions,
    )
    model = optimise(component("algo", "map", relevance=MEAN_RELEVANCE / 4), task).model
    data, aligners = encoded(task), network_of(model.aligners.mixtures)

    def aligned(x):
        return np.hstack([softmax(aligners.log_terms(member, x), axis=1) for member in range(2)])

    everyone, test, rng = np.vstack(data), data[0], np.random.default_rng(0)
    weights = aligned(everyone).mean(0) / 2
    population = [
        multivariate_normal(eta @ everyone / eta.sum(), np.cov(everyone.T, aweights=eta, bias=True))
        for eta in aligned(everyone).T
    ]
    draws, counts = [kernel.rvs(30_000, rng) for kernel in population], aligned(test).sum(0)
    say = aligned(test) / (counts + model.balance + counts.mean())

    def row(functions, offsets):
        """Of one function for each kernel, each moved so that its mean is its offset."""
        drawn = np.array([function(own) for function, own in zip(functions, draws, strict=True)])
        shifts = offsets - drawn.mean(1)
        scores = np.transpose([function(test) for function in functions]) + shifts
        drawn = (drawn + shifts[:, None]) * np.sqrt(weights / drawn.shape[1])[:, None]
        return np.append(drawn, (say * scores).sum() / say.sum())

    def log_ratio(kernel, eta, x):
        mean = (eta @ x + MEAN_RELEVANCE * kernel.mean) / (eta.sum() + MEAN_RELEVANCE)
        scatter = ((x - mean).T * eta) @ (x - mean) + COVARIANCE_RELEVANCE * kernel.cov
        scatter += MEAN_RELEVANCE * np.outer(kernel.mean - mean, kernel.mean - mean)
        own = multivariate_normal(mean, scatter / (eta.sum() + COVARIANCE_RELEVANCE))

        def plain(y):
            return own.logpdf(y) - kernel.logpdf(y)

        # The linear part is the odd one about the kernel's mean, and counts 0.4 more.
        return lambda y: plain(y) + 0.4 * (plain(y) - plain(2 * kernel.mean - y)) / 2

    def fisher_kernel(kernel, eta, x):
        """The slope of log N(y) along the speaker's departure in mean and covariance."""
        offsets, shares = x - kernel.mean, eta / (eta.sum() + MEAN_RELEVANCE)
        shift, stretch = (
            shares @ offsets,
            (offsets.T * shares) @ offsets - shares.sum() * kernel.cov,
        )
        nudged = multivariate_normal(kernel.mean + 1e-5 * shift, kernel.cov + 1e-5 * stretch)
        return lambda y: (nudged.logpdf(y) - kernel.logpdf(y)) / 1e-5

    def functions(kind, x):
        return [kind(kernel, eta, x) for kernel, eta in zip(population, aligned(x).T, strict=True)]

    def ratio(x):
        used = aligned(x).sum(0) + MEAN_RELEVANCE * len(weights) * weights
        preferences = 0.15 * np.log(used / used.sum() / weights)
        return row(functions(log_ratio, x), preferences - weights @ preferences)

    return SimpleNamespace(
        scores=model.scores(task.frames.gather())[0] / len(test),
        ratios=np.array([*map(ratio, data)]),
        deviations=lambda: np.array([row(functions(fisher_kernel, x), 0) for x in data]),
    )


def standardised(rows):
    return rows / np.linalg.norm(rows[:, :-1], axis=1, keepdims=True)


def test_scores_are_likelihood_ratios_in_deviations_of_the_population():
    found = by_sampling(speakers=3, directions=0)
    assert_allclose(found.scores, standardised(found.ratios)[:, -1], atol=0.01)


def test_the_main_ways_in_which_voices_differ_are_damped():
    found = by_sampling(speakers=8, directions=2)
    voices = standardised(found.deviations())
    voices -= voices.mean(0)
    mixes, values, _ = np.linalg.svd(voices[:, :-1], full_matrices=False)
    axes = (mixes.T @ voices / values[:, None])[:2]
    loadings = found.ratios[:, :-1] @ axes[:, :-1].T
    expected = standardised(found.ratios - loadings * (1 - values[2] / values[:2]) @ axes)[:, -1]
    assert_allclose(found.scores, expected, atol=0.01)
    assert abs(expected - standardised(found.ratios)[:, -1]).max() > 0.03


def test_damping_levels_the_largest_singular_values():
    examples = np.random.default_rng(0).normal(size=(9, 30)) * np.arange(30)
    mixes, values, axes = np.linalg.svd(examples, full_matrices=False)
    expected = mixes * np.minimum(values, values[3]) @ axes
    assert_allclose(Damping.of(examples, 3)(examples), expected, atol=1e-8)


def test_only_the_narrow_view_of_a_call_counts():
    """Speaker 2 is enrolled from a call alone."""
    rng, view = np.random.default_rng(0), np.eye(6)[:, :4]
    data = clusters(speakers=3, dims=6, frames=1200)
    frames = Frames.of([own[:800] for own in data[:2]], [0, 1])
    family, init = component("model", "voiceprint"), component("init", "lbg")
    task = Task.of(family, init, frames, narrow_view=view)

    def spoken(utterances, speakers, narrow):
        utterances = [own.copy() for own in utterances]
        for own in utterances if narrow else ():
            own[:, 4:] = rng.normal(-9, 1, 2)
        lengths = np.array([*map(len, utterances)])
        shard = Shard(task.encoder(np.vstack(utterances)), lengths, np.array(speakers))
        return replace(shard, traits=traits_of(lengths / 100, narrow=narrow))

    model = optimise(component("algo", "map"), task).model.enrol(spoken([data[2][:800]], [2], True))
    tests = [own[800:] for own in data]
    wide, call, again = (model.scores(spoken(tests, [0] * 3, each)) for each in (False, True, True))
    assert wide.argmax(1).tolist() == call.argmax(1).tolist() == [0, 1, 2]
    assert_allclose(call, again, atol=0.05)
    assert_allclose(wide[:, 2], call[:, 2], atol=0.05)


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
