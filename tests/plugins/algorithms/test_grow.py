import numpy as np
import pytest

from helpers import task_for
from spkframe import component, optimise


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
