import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from sklearn.mixture import GaussianMixture

from helpers import clusters, encoded, steps, task_for
from oracles import assert_same_network, network_of, pin_weights
from spkframe import DiagonalKernels, SpkframeError, component, floored_weights, optimise
from spkframe.base.stored import digest
from spkframe.mixtures import density_cache

SIGMA = {"sigma": 2.5, "beta_max": 0.4}
LAYOUTS = {
    "gmm": ("gmm", {"kernels": 3}, {}),
    "pmn": ("pmn", {"kernels": 5}, {}),
    "pmn, high floors": ("pmn", {"kernels": 5}, {"weight_floor": 0.12, "variance_floor": 0.3}),
    "sigma": ("sigma_pnn", {"shared": 3, "private": 2}, SIGMA),
    "sigma, blended": (
        "sigma_pnn",
        {"shared": 3, "private": 2},
        {"sigma": 0.8, "beta_max": 0.4, "beta_rule": "kernels"},
    ),
}
each_covariance = pytest.mark.parametrize("covariance", ["diagonal", "full"])


def prepared(layout, covariance):
    name, sizes, rules = LAYOUTS[layout]
    task = task_for(clusters(), name, covariance=covariance, **sizes, **rules)
    start = task.family.start(task)
    return task, start, network_of(start, **rules), encoded(task)


@each_covariance
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("algo", "size"), [("em", None), ("gem", 1), ("gem", 2), ("gem", None)])
def test_iterations_follow_the_equations(layout, covariance, algo, size):
    task, start, network, data = prepared(layout, covariance)
    settings = {"kernels_per_step": size} if algo == "gem" else {}
    places, size = range(start.places), size or start.places
    for step in steps(task, algo, 3, start, **settings)[1:]:
        gain = sum(network.step(data, places[first : first + size]) for first in places[::size])
        assert_same_network(step.model, network)
        assert step.objective == pytest.approx(
            network.objective(data) / task.frames.count, abs=1e-4
        )
        assert step.diagnostics["delta_q"] == pytest.approx(gain / task.frames.count, abs=1e-4)


@each_covariance
@pytest.mark.parametrize("layout", [name for name in LAYOUTS if "blended" not in name])
def test_every_gem_step_follows_the_equations_and_never_falls(layout, covariance):
    task, model, network, data = prepared(layout, covariance)
    statistics, reached = model.block_statistics(task.frames), -np.inf
    for place in [*range(model.places)] * 3:
        block = range(place, place + 1)
        stats = statistics(model, block)
        assert stats.objective == pytest.approx(network.objective(data), rel=1e-5)
        assert stats.objective > reached
        reached, (model, _) = stats.objective, model.reestimate(stats, block)
        network.step(data, block)
        assert_same_network(model, network)


@each_covariance
@pytest.mark.parametrize("algo", ["em", "gem"])
@pytest.mark.parametrize("init", ["lbg", "kmeans", "random"])
@pytest.mark.parametrize("layout", [name for name in LAYOUTS if "blended" not in name])
def test_the_objective_never_falls(layout, covariance, algo, init):
    name, sizes, rules = LAYOUTS[layout]
    task = task_for(clusters(1), name, init, covariance=covariance, **sizes, **rules)
    rises = np.diff([step.objective for step in steps(task, algo, 40)])
    assert rises.min() > -2e-6
    assert rises.sum() > 0.01


@each_covariance
def test_gmm_matches_scikit_learn_from_the_same_start(covariance):
    task = task_for(
        clusters(frames=900, speakers=1),
        "gmm",
        kernels=4,
        covariance=covariance,
        variance_floor=1e-9,
    )
    (x,), (first, *_, last) = encoded(task), steps(task, "em", 10)
    start, diagonal = first.model.kernels, covariance == "diagonal"
    peer = GaussianMixture(
        4,
        covariance_type=covariance[:4],
        reg_covar=0,
        max_iter=10,
        tol=0,
        means_init=start.means,
        weights_init=first.model.weights[0],
        precisions_init=1 / start.variances if diagonal else np.linalg.inv(start.covariances),
    )
    with pytest.warns(UserWarning, match="did not converge"):
        peer.fit(x)
    kernels = last.model.kernels
    assert_allclose(kernels.means, peer.means_, atol=2e-4)
    assert_allclose(
        kernels.variances if diagonal else kernels.covariances, peer.covariances_, atol=2e-4
    )
    assert last.objective == pytest.approx(peer.score(x), abs=1e-5)


@pytest.mark.parametrize("algo", ["em", "gem"])
@pytest.mark.parametrize(
    ("settings", "equal"),
    [
        ({"shared": 4, "private": 3, "sigma": 0}, "spnn"),
        ({"shared": 0, "private": 4, "sigma": 7, "beta_max": 0.2}, "gmm"),
    ],
)
def test_sigma_pnn_reduces_to_its_parents(settings, equal, algo):
    ours = steps(task_for(clusters(), "sigma_pnn", **settings), algo, 5)[-1].model
    assert_same_network(
        ours, network_of(steps(task_for(clusters(), equal, kernels=4), algo, 5)[-1].model)
    )


@each_covariance
def test_scores_leave_sigma_out(covariance):
    task, start, _, data = prepared("sigma", covariance)
    model = steps(task, "em", 3, start)[-1].model
    network = network_of(model)
    expected = [
        [logsumexp(network.log_terms(s, x, sigma=1), axis=1).sum() for s in range(3)] for x in data
    ]
    assert_allclose(model.scores(task.frames.gather()), expected, rtol=1e-5)
    assert task.frames.total(model.log_likelihood) == pytest.approx(np.trace(expected), rel=1e-5)


def test_both_betas_are_recorded():
    task, start, network, data = prepared("sigma", "diagonal")
    counts = np.array([eta.sum(0) for eta in network.responsibilities(data)])
    private, recorded = counts[:, 3:].sum(1), steps(task, "em", 1, start)[1].diagnostics
    assert recorded["beta"] == pytest.approx(np.mean(private / counts.sum(1)), rel=1e-4)
    assert recorded["beta_17a"] == pytest.approx(
        np.mean(private / (private + counts[:, :3].sum())), rel=1e-4
    )


@given(st.lists(st.floats(1e-9, 1e6), min_size=1, max_size=20), st.floats(1e-12, 0.049))
def test_floored_weights_follow_the_rule(counts, floor):
    weights = floored_weights(np.array([counts]), floor)[0]
    assert_allclose(weights, pin_weights(np.array(counts), floor), rtol=1e-9)
    assert weights.sum() == pytest.approx(1)


def test_one_seed_gives_em_and_gem_one_start():
    def start(algo, seed):
        task = task_for(clusters(), "pmn", "lbg", seed, kernels=6)
        return digest(optimise(component("algo", algo, max_iter=0), task).model)

    assert start("em", 3) == start("gem", 3) != start("em", 4)


def test_restarts_keep_the_highest_objective():
    task = task_for(clusters(), "pmn", "random", kernels=6)
    each = [steps(replace(task, seed=(0, restart)), "em", 5)[-1].objective for restart in range(4)]
    best = optimise(component("algo", "em", max_iter=5, tol=0, restarts=4), task)
    assert (best.restart, best.step.objective, best.iterations) == (np.argmax(each), max(each), 5)


def test_units_and_offsets_move_neither_the_stop_nor_the_model():
    plain, moved = (
        optimise(
            component("algo", "em"),
            task_for([scale * x + offset for x in clusters()], "pmn", kernels=4),
        )
        for scale, offset in [(1, 0), (1e-3, 1e6)]
    )
    assert 1 < plain.iterations == moved.iterations < 100
    assert_same_network(moved.model, network_of(plain.model), 1e-3)


@pytest.mark.parametrize("algo", ["em", "gem"])
def test_an_empty_kernel_is_reseeded(algo):
    task, start, _, _ = prepared("pmn", "diagonal")
    lost = start.kernels.replacing(
        np.array([2]), DiagonalKernels(np.full((1, 4), 50.0), np.ones((1, 4)))
    )
    _, first, *_, last = steps(task, algo, 6, replace(start, kernels=lost))
    assert first.diagnostics["reseeded"] == 1
    assert last.model.counts[:, 2].sum() > 20


@pytest.mark.parametrize(("layout", "covariance"), [("gmm", "full"), ("sigma", "diagonal")])
def test_gem_follows_the_equations_with_packed_densities(layout, covariance):
    name, sizes, rules = LAYOUTS[layout]
    data = clusters(frames=density_cache.PACKED_FROM // 8)
    task = task_for(data, name, covariance=covariance, **sizes, **rules)
    start = task.family.start(task)
    assert task.frames.count * start.places >= density_cache.PACKED_FROM
    network, frames = network_of(start, **rules), encoded(task)
    step = steps(task, "gem", 1, start)[1]
    for place in range(start.places):
        network.step(frames, [place])
    assert_same_network(step.model, network, 2e-5)
    assert step.objective == pytest.approx(network.objective(frames) / task.frames.count, abs=1e-5)


def test_gem_gives_the_same_model_on_any_number_of_threads(monkeypatch):
    task = task_for(clusters(frames=9000), "sigma_pnn", shared=3, private=2)

    def trained(threads):
        monkeypatch.setattr(density_cache, "cores", lambda: threads)
        return digest(steps(task, "gem", 30)[-1].model)

    assert trained(1) == trained(2) == trained(7)


@pytest.mark.parametrize("packed_from", [0, np.inf])
@pytest.mark.parametrize("outlier", [25, 3000])
def test_gem_follows_an_outlier_whose_density_leaps(monkeypatch, packed_from, outlier):
    monkeypatch.setattr(density_cache, "PACKED_FROM", packed_from)
    data = clusters(frames=2000)
    data[0][5] = outlier
    task = task_for(data, "pmn", kernels=3, variance_floor=1e-4)
    narrow = DiagonalKernels(encoded(task)[1][:3], np.full((3, 4), 0.05))
    start = replace(task.family.start(task), kernels=narrow)
    network = network_of(start, variance_floor=1e-4)
    step = steps(task, "gem", 1, start)[1]
    for place in range(3):
        network.step(encoded(task), [place])
    assert step.objective == pytest.approx(
        network.objective(encoded(task)) / task.frames.count, abs=1e-3
    )


def test_gem_refuses_past_its_budget(monkeypatch):
    monkeypatch.setattr(density_cache, "BUDGET", 1000)
    with pytest.raises(SpkframeError, match="algo=em"):
        steps(task_for(clusters(), "pmn", kernels=4), "gem", 1)


def test_working_memory_does_not_grow_with_frames_times_kernels():
    task = task_for(clusters(frames=60_000, speakers=2), "pmn", "random", kernels=512)
    model = steps(task, "em", 1)[-1].model
    tracemalloc.start()  # it sees Numba's arrays too
    steps(task, "em", 1, model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * task.frames.count * 512 / 20


@each_covariance
@pytest.mark.parametrize("model", ["gmm", "pmn", "sigma_pnn"])
@pytest.mark.parametrize("init", ["lbg", "kmeans", "random"])
def test_constant_and_duplicated_frames_give_a_sound_model(model, covariance, init):
    data = [np.full((80, 4), 3.0), np.tile(clusters()[1][:3], (30, 1)), clusters()[2]]
    for x in data:
        x[:, 0] = 7
    task = task_for(data, model, init, covariance=covariance)
    scores = optimise(component("algo", "em"), task).model.scores(task.frames.gather())
    assert np.isfinite(scores).all()
    assert_array_equal(scores.argmax(1), [0, 1, 2])


def test_a_speaker_with_too_few_frames_is_named():
    task = task_for([*clusters(), np.ones((5, 4))], "gmm", kernels=8)
    with pytest.raises(SpkframeError, match=r"8 kernels: Ann \(5\)"):
        steps(replace(task, frames=task.frames.named([*"abc", "Ann"])), "em", 1)
