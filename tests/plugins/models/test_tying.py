import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.mixture import GaussianMixture

from helpers import clusters, encoded, steps, task_for


@pytest.mark.filterwarnings("ignore:.*did not converge")
@pytest.mark.parametrize("covariance", ["tied", "spherical"])
def test_tying_matches_scikit_learn(covariance):
    task = task_for(clusters(frames=900, speakers=1), "gmm", kernels=4, covariance=covariance)
    first, *_, last = (step.model for step in steps(task, "em", 6))
    tied = covariance == "tied"
    precisions = (
        np.linalg.inv(first.kernels.covariances[0]) if tied else 1 / first.kernels.variances[:, 0]
    )
    start = {
        "means_init": first.kernels.means,
        "weights_init": first.weights[0],
        "precisions_init": precisions,
    }
    peer = GaussianMixture(
        4, covariance_type=covariance, reg_covar=0, max_iter=6, tol=0, **start
    ).fit(*encoded(task))
    assert_allclose(last.kernels.means, peer.means_, atol=2e-4)
    assert_allclose(
        last.kernels.covariances[2] if tied else last.kernels.variances[:, 2],
        peer.covariances_,
        atol=2e-4,
    )


def test_one_tied_kernel_a_speaker_has_the_pooled_covariance():
    task = task_for(clusters(), "gmm", kernels=1, covariance="tied")
    centred = np.vstack([x - x.mean(0) for x in encoded(task)])
    assert_allclose(
        steps(task, "em", 1)[1].model.kernels.covariances,
        [np.cov(centred.T, bias=True)] * 3,
        atol=1e-5,
    )
