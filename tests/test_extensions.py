from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import expit, log_softmax, logsumexp, softmax
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KernelDensity

from helpers import clusters, encoded, steps, task_for
from oracles import assert_same_network, network_of
from spkframe import Evidence, Frames, Shard, Task, component, optimise
from spkframe_plugins.adam import Adam


@pytest.mark.filterwarnings("ignore:.*did not converge")
@pytest.mark.parametrize("covariance", ["tied", "spherical"])
def test_tying_matches_scikit_learn(covariance):
    task = task_for(clusters(frames=900, speakers=1), "gmm", kernels=4, covariance=covariance)
    first, *_, last = (step.model for step in steps(task, "em", 6))
    tied = covariance == "tied"
    precisions = (
        np.linalg.inv(first.kernels.covariances[0]) if tied else 1 / first.kernels.variances[:, 0]
    )
    start = {
        "means_init": first.kernels.means,
        "weights_init": first.weights[0],
        "precisions_init": precisions,
    }
    peer = GaussianMixture(
        4, covariance_type=covariance, reg_covar=0, max_iter=6, tol=0, **start
    ).fit(*encoded(task))
    assert_allclose(last.kernels.means, peer.means_, atol=2e-4)
    assert_allclose(
        last.kernels.covariances[2] if tied else last.kernels.variances[:, 2],
        peer.covariances_,
        atol=2e-4,
    )


def test_one_tied_kernel_a_speaker_has_the_pooled_covariance():
    task = task_for(clusters(), "gmm", kernels=1, covariance="tied")
    centred = np.vstack([x - x.mean(0) for x in encoded(task)])
    assert_allclose(
        steps(task, "em", 1)[1].model.kernels.covariances,
        [np.cov(centred.T, bias=True)] * 3,
        atol=1e-5,
    )


def test_categorical_em_follows_the_counts_and_sums_to_one():
    data = [np.digitize(x, [-1, 1]) * 10 for x in clusters(dims=3)]
    task = task_for(data, "categorical_pmn", kernels=3, probability_floor=1e-9)
    before, after = (step.model for step in steps(task, "em", 1))
    tables, counts = before.kernels.probabilities.reshape(3, 3, 3), np.zeros((3, 3, 3))
    for speaker, frames in enumerate(data):
        for frame in frames // 10:
            joint = before.weights[speaker] * tables[:, range(3), frame].prod(1)
            counts[:, range(3), frame] += (joint / joint.sum())[:, None]
    assert_allclose(
        after.kernels.probabilities.reshape(3, 3, 3),
        counts / counts.sum(2, keepdims=True),
        atol=1e-5,
    )
    every = task.encoder(np.array(list(product([0, 10, 20], repeat=3))))
    assert_allclose(
        np.exp(after.scores(Shard(every, np.ones(27, int), np.zeros(27, int)))).sum(0), 1, rtol=1e-5
    )


def test_parzen_matches_kernel_density():
    task = task_for(clusters(), "parzen", width=0.4)
    data = encoded(task)
    expected = [[KernelDensity(bandwidth=0.4).fit(own).score(x) for own in data] for x in data]
    assert_allclose(task.family.start(task).scores(task.frames.gather()), expected, rtol=1e-5)


def test_vq_is_k_means_for_each_speaker():
    task = task_for(clusters(), "vq", "random", kernels=5)
    data, (first, *_, last) = encoded(task), (step.model for step in steps(task, "em", 3))
    for x, start, centres in zip(data, first.centres, last.centres, strict=True):
        assert_allclose(
            centres,
            KMeans(5, init=start, n_init=1, max_iter=3, tol=0).fit(x).cluster_centers_,
            atol=1e-4,
        )
    distortions = [
        [cdist(x, own, "sqeuclidean").min(1).sum() for own in last.centres] for x in data
    ]
    assert_allclose(-2 * last.scores(task.frames.gather()), distortions, rtol=1e-4)


@pytest.mark.parametrize("algo", ["em", "gem"])
def test_an_hmm_of_one_state_is_the_pmn(algo):
    chain = steps(task_for(clusters(), "schmm", kernels=5, states=1), algo, 3)[-1]
    plain = steps(task_for(clusters(), "pmn", kernels=5), algo, 3)[-1]
    assert_same_network(chain.model.emissions, network_of(plain.model))
    assert chain.objective == pytest.approx(plain.objective, abs=1e-5)


def test_the_hmm_matches_enumeration_of_every_path():
    task = task_for([x[:7] for x in clusters(speakers=2)], "schmm", kernels=3, states=3)
    before, after = (step.model for step in steps(task, "em", 1))
    network, scores = network_of(before.emissions), before.scores(task.frames.gather())
    for speaker, x in enumerate(encoded(task)):
        terms = np.stack([network.log_terms(3 * speaker + state, x) for state in range(3)])
        emissions, stay = logsumexp(terms, axis=2), before.stay[speaker]
        paths = np.array(
            [np.cumsum([0, *moves]) for moves in product([0, 1], repeat=6) if sum(moves) < 3]
        )
        moved = np.diff(paths) == 1
        chances = np.where(moved, 1 - stay[paths[:, :-1]], stay[paths[:, :-1]])
        joint = np.log(chances).sum(1) + emissions[paths, range(7)].sum(1)
        assert scores[speaker, speaker] == pytest.approx(logsumexp(joint), abs=1e-3)
        for state in range(2):
            there = paths == state
            stays = (
                softmax(joint)
                @ (there[:, :-1] & ~moved).sum(1)
                / (softmax(joint) @ there[:, :-1].sum(1))
            )
            assert after.stay[speaker, state] == pytest.approx(stays, abs=2e-4)
            counts = softmax(joint) @ there @ softmax(terms[state], axis=1)
            assert_allclose(after.emissions.counts[3 * speaker + state], counts, atol=1e-3)


@pytest.mark.parametrize("algo", ["em", "gem"])
def test_the_hmm_tells_speakers_apart_by_order_alone(algo):
    rng = np.random.default_rng(0)
    phrases = [
        rng.normal(np.repeat(order, 30)[:, None], 0.3, (90, 2))
        for order in [[0, 2, 4], [4, 2, 0]] * 4
    ]
    task = Task.of(
        component("model", "schmm", kernels=3),
        component("init", "kmeans"),
        Frames.of(phrases, [0, 1] * 4),
    )
    trained = steps(task, algo, 8)
    assert np.diff([step.objective for step in trained]).min() > -1e-5
    scores = trained[-1].model.scores(task.frames.gather())
    assert ((scores[:, 0] - scores[:, 1]) * ([1, -1] * 4)).min() > 100


@pytest.mark.parametrize("criterion", ["bic", "held_out"])
@pytest.mark.parametrize(("model", "count"), [("pmn", 5), ("gmm", 3)])
def test_growing_finds_the_number_of_clusters(model, count, criterion):
    rng = np.random.default_rng(0)
    data = [rng.normal(12 * np.eye(5)[rng.integers(count, size=3000)]) for _ in range(2)]
    task = task_for(data, model, variance_floor=1e-4)
    grown = optimise(component("algo", "grow", criterion=criterion), task).model
    # Held-out likelihood hardly punishes a spare kernel.
    assert count <= grown.places <= (count if criterion == "bic" else 2 * count)


def test_growing_finds_shared_and_private_counts():
    rng = np.random.default_rng(1)
    data = [rng.normal(12 * np.eye(9)[rng.choice([0, 1, 2, 3 + s], 1500)]) for s in range(6)]
    grown = optimise(
        component("algo", "grow"), task_for(data, "sigma_pnn", variance_floor=1e-4)
    ).model
    assert (grown.shared, grown.private) == (3, 1)


@pytest.mark.parametrize("algo", ["mmi", "mce"])
@pytest.mark.parametrize("model", ["pmn", "gmm"])
def test_discriminative_training_raises_its_own_criterion(algo, model):
    task = task_for([x[:200] for x in clusters()], model, kernels=2)
    segments, truth = np.vstack(encoded(task)).reshape(-1, 2, 4), np.arange(3).repeat(100)

    def criterion(mixture):
        network = network_of(mixture)
        scores = 3 * np.array(
            [
                [logsumexp(network.log_terms(s, x), axis=1).mean() for s in range(3)]
                for x in segments
            ]
        )
        if algo == "mmi":
            return log_softmax(scores, axis=1)[range(300), truth].mean()
        rivals = logsumexp(np.where(np.eye(3)[truth], -np.inf, scores), axis=1)
        return -expit(0.25 * (rivals - scores[range(300), truth])).mean()

    first, *_, last = steps(task, algo, 8, segment=2, sharpness=3.0)
    assert_same_network(
        first.model,
        network_of(optimise(component("algo", "em"), task, task.family.start(task)).model),
    )
    assert [first.objective, last.objective] == pytest.approx(
        [criterion(first.model), criterion(last.model)], abs=1e-4
    )
    assert last.objective > first.objective + (0.02 if algo == "mmi" else 0.003)


def test_the_sgd_gradient_matches_finite_differences():
    task = task_for(
        [x[:100] for x in clusters()], "sigma_pnn", shared=2, private=1, sigma=2.0, beta_max=1.0
    )
    model, sgd, data = task.family.start(task), component("algo", "sgd"), encoded(task)
    gradient = sgd.gradient(model, np.float32(data), None)

    def objective(change):
        return network_of(sgd.moved(model, change), sigma=2.0).objective(data)

    expected = [
        (objective(nudge) - objective(-nudge)) / 2e-5 for nudge in 1e-5 * np.eye(len(gradient))
    ]
    assert_allclose(gradient, expected, atol=5e-3)


def test_sgd_reaches_the_likelihood_of_em():
    task = task_for(clusters(frames=2000), "pmn", kernels=5)
    sgd, em = (optimise(component("algo", name), task).step.objective for name in ("sgd", "em"))
    assert sgd == pytest.approx(em, abs=0.01)


def test_adam_matches_torch():
    torch = pytest.importorskip("torch")
    theirs = torch.ones(3, dtype=torch.float64)
    peer, ours, adam = (
        torch.optim.Adam([theirs], 0.1, maximize=True),
        np.ones(3),
        Adam.at_rest(np.ones(3)),
    )
    for gradient in np.random.default_rng(0).normal(size=(20, 3)):
        theirs.grad = torch.tensor(gradient)
        peer.step()
        adam, change = adam.step(gradient, 0.1)
        ours += change
    assert_allclose(ours, theirs, atol=1e-5)


def test_the_linear_network_learns_unknown_normalisers():
    rng, speakers = np.random.default_rng(0), np.arange(300) % 6
    offsets = rng.normal(0, 50, 6)
    held_out, test = (
        Evidence(rng.normal(4 * np.eye(6)[speakers] + offsets, 0.5), np.ones(300), np.ones(6))
        for _ in range(2)
    )
    assert (test.sums.argmax(1) == speakers).mean() < 0.4
    assert_array_equal(
        component("scorer", "linear").fit(held_out, speakers).scores(test).argmax(1), speakers
    )


def test_priors_by_frames_follow_bayes_rule():
    evidence = Evidence(np.log([[0.3, 0.2, 0.1]]), np.array([1]), np.array([100, 200, 700]))
    joint = np.array([0.3 * 0.1, 0.2 * 0.2, 0.1 * 0.7])
    bayes = component("scorer", "bayes")
    assert_allclose(expit(replace(bayes, priors="frames").scores(evidence)[0]), joint / joint.sum())
    assert_allclose(expit(bayes.scores(evidence)[0]), [1 / 2, 1 / 3, 1 / 6])
