import numpy as np
import pytest
from numpy.testing import assert_allclose

from helpers import clusters, encoded, task_for
from oracles import network_of
from spkframe import component, optimise
from spkframe_plugins.adam import Adam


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
