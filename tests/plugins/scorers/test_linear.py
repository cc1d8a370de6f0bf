import numpy as np
from numpy.testing import assert_array_equal

from spkframe import Evidence, component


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
