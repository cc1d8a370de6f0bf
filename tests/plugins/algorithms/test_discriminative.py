import numpy as np
import pytest
from scipy.special import expit, log_softmax, logsumexp

from helpers import clusters, encoded, steps, task_for
from oracles import assert_same_network, network_of
from spkframe import component, optimise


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
