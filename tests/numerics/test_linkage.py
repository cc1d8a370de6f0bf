import tracemalloc

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import adjusted_rand_score

from spkframe.numerics.linkage import BLOCK, link, renumbered, unit


def voices(count, speakers, noise, dims=32):
    rng = np.random.default_rng(count)
    truth = rng.integers(speakers, size=count)
    centres = rng.normal(size=(speakers, dims))
    return unit(centres[truth] + noise * rng.normal(size=(count, dims))), truth


@pytest.mark.parametrize("threshold", [-0.01, 0.1, 0.3, 0.5, 0.99])
def test_a_threshold_cuts_scipys_tree(threshold):
    vectors, _ = voices(300, 7, 1.2)
    expected = fcluster(linkage(vectors, "average", "cosine"), 1 - threshold, "distance")
    assert link(vectors, np.ones(300), threshold).tolist() == renumbered(expected).tolist()


@pytest.mark.parametrize("count", [1, 2, 11, 60])
def test_a_count_cuts_scipys_tree_and_a_weight_counts_as_copies(count):
    vectors, _ = voices(60, 5, 1.5)
    weights = np.random.default_rng(0).integers(1, 5, 60)
    tree = linkage(vectors.repeat(weights, 0), "average", "cosine")
    expected = fcluster(tree, count, "maxclust")[weights.cumsum() - 1]
    assert link(vectors, weights, -np.inf, count).tolist() == renumbered(expected).tolist()


@pytest.mark.parametrize("speakers", [3, 1500])
def test_many_vectors_are_sorted_without_a_table_of_pairs(speakers):
    count = 5 * BLOCK
    vectors, truth = voices(count, speakers, 0.5, 96)
    tracemalloc.start()
    labels = link(vectors, np.ones(count), 0.6)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert adjusted_rand_score(truth, labels) > 0.999
    assert peak < count**2


def test_a_count_is_met_among_many_equal_vectors():
    vectors = np.tile(np.eye(4), (BLOCK, 1))
    assert link(vectors, np.ones(4 * BLOCK), -np.inf, 4).tolist() == [0, 1, 2, 3] * BLOCK
    assert link(vectors[:1], np.ones(1), 0.5).tolist() == [0]
