from numpy.testing import assert_allclose
from sklearn.neighbors import KernelDensity

from helpers import clusters, encoded, task_for


def test_parzen_matches_kernel_density():
    task = task_for(clusters(), "parzen", width=0.4)
    data = encoded(task)
    expected = [[KernelDensity(bandwidth=0.4).fit(own).score(x) for own in data] for x in data]
    assert_allclose(task.family.start(task).scores(task.frames.gather()), expected, rtol=1e-5)
