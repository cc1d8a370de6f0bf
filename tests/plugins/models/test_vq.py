from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from helpers import clusters, encoded, steps, task_for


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
