from itertools import product

import numpy as np
from numpy.testing import assert_allclose

from helpers import clusters, steps, task_for
from spkframe import Shard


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
