from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax

from helpers import clusters, encoded, steps, task_for
from oracles import assert_same_network, network_of
from spkframe import Frames, Task, component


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
