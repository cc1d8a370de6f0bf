import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax
from scipy.stats import norm
from sklearn.cluster import KMeans

from spkframe import ArrayTiles, Bank, DiagonalKernels, Tiles, component, lloyd, log_odds
from spkframe.numerics.lanes import WIDTH, load, store
from spkframe.numerics.packing import read_row, write_row


@pytest.mark.parametrize("tiles", [Tiles(), ArrayTiles()], ids=["fused", "arrays"])
@given(
    seed=st.integers(0, 99),
    dims=st.integers(1, 40),
    layout=st.tuples(st.integers(0, 9), st.integers(0, 9)).filter(any),
    lengths=st.lists(st.integers(1, 150) | st.just(1100), min_size=1, max_size=4),
)
def test_any_shape_matches_scipy(tiles, seed, dims, layout, lengths):
    rng, (shared, private), lengths = np.random.default_rng(seed), layout, np.array(lengths)
    x = rng.normal(size=(lengths.sum(), dims)).astype(np.float32)
    size = (shared + 3 * private, dims)
    kernels = DiagonalKernels(rng.normal(size=size), rng.uniform(0.3, 3, size))
    log_weights = np.log(rng.dirichlet(np.ones(shared + private), 3))
    bank = Bank(kernels.terms, kernels.natural, log_weights, shared)
    logs = norm.logpdf(x[:, None], kernels.means, np.sqrt(kernels.variances)).sum(2)
    own = logs[:, shared:].reshape(len(x), 3, private)
    joint = np.concatenate([logs[:, None, :shared].repeat(3, 1), own], axis=2) + log_weights
    starts = np.cumsum(lengths) - lengths
    expected = np.add.reduceat(logsumexp(joint, axis=2), starts)
    assert_allclose(tiles.score(x, lengths, bank), expected, rtol=1e-5, atol=1e-4)

    weights = rng.uniform(0.1, 2, len(x))
    runs = np.array([[start, start + n, 2, 0] for start, n in zip(starts, lengths, strict=True)])
    sums = tiles.accumulate(x, runs, bank, weights)
    moments = (softmax(joint[:, 2], axis=1).T * weights) @ np.column_stack(
        [np.ones(len(x)), x, x**2]
    )
    assert_allclose(np.vstack([sums.shared, sums.private[0]]), moments, rtol=1e-4, atol=2e-3)
    assert_allclose(sums.counts[0], moments[:, 0], rtol=1e-4, atol=1e-3)
    assert_allclose(
        sums.log_likelihoods[0], weights @ logsumexp(joint[:, 2], axis=1), rtol=1e-5, atol=1e-4
    )


@njit
def repacked(rows):
    packed, out = np.zeros(rows.shape, np.uint16), np.empty_like(rows)
    for row in range(len(rows)):
        write_row(packed, row, load(rows, row, 0))
        store(out, row, 0, read_row(packed, row))
    return out


def test_packing_rounds_to_the_nearest_of_eleven_bits():
    exact = np.exp2(np.random.default_rng(0).uniform(-125, -63.1, (4000, WIDTH))).astype(np.float32)
    errors = repacked(exact).astype(float) / exact - 1
    assert 2**-12 < abs(errors).max() < 1.01 * 2**-11
    assert abs(errors.mean(0)).max() < 2e-5


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the narrow tiles are its own default")
def test_the_tiles_of_processors_without_avx512(tmp_path):
    older = {
        "NUMBA_CPU_NAME": "x86-64",
        "NUMBA_CPU_FEATURES": "+sse2",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    others = [
        Path(__file__).parents[1] / name
        for name in ("plugins/frontends/test_spectra.py", "mixtures/test_em.py")
    ]
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        __file__,
        *others,
        "-k",
        "(any_shape and fused) or packing or leaps",
    ]
    done = subprocess.run(command, env=os.environ | older, capture_output=True, text=True)
    assert "7 passed" in done.stdout, done.stdout


def test_a_narrow_kernel_far_from_the_centre_keeps_its_precision():
    x = np.random.default_rng(0).normal(300, 0.1, (500, 6)).astype(np.float32)
    kernels = DiagonalKernels(np.full((1, 6), 300.0), np.full((1, 6), 0.01))
    sums = Tiles().accumulate(
        x, np.array([[0, 500, 0, 0]]), Bank(kernels.terms, kernels.natural, np.zeros((1, 1)), 1)
    )
    assert sums.log_likelihoods[0] == pytest.approx(
        norm.logpdf(x.astype(float), 300, 0.1).sum(), rel=1e-6
    )
    assert_allclose(
        kernels.estimate(sums.shared, 0).variances[0], x.astype(float).var(0), rtol=1e-5
    )


def test_kernels_that_do_not_fit_never_reach_the_compiled_code():
    kernels = DiagonalKernels.standard(3)
    with pytest.raises(ValueError, match="do not fit"):
        Bank(kernels.terms, kernels.natural, np.zeros((2, 4)), 0)
    with pytest.raises(ValueError, match="dimensions"):
        Tiles().score(
            np.zeros((5, 2)),
            np.array([5]),
            Bank(kernels.terms, kernels.natural, np.zeros((1, 1)), 1),
        )


def test_lloyd_matches_scikit_learn():
    x = np.random.default_rng(0).normal(size=(40_000, 3)).astype(np.float32)
    peer = KMeans(6, init=x[:6], n_init=1, max_iter=4, tol=0).fit(x)
    assert_allclose(
        lloyd(x, x[:6].astype(float), tol=0, max_iter=4), peer.cluster_centers_, atol=1e-3
    )


@pytest.mark.parametrize("init", ["lbg", "kmeans"])
@pytest.mark.parametrize("count", [3, 11, 48])
def test_initialisers_reach_scikit_learns_distortion(init, count):
    x = np.random.default_rng(0).standard_t(5, (5000, 6)).astype(np.float32)
    centres = component("init", init).centres(x, count, np.random.default_rng(0))
    assert (
        cdist(x, centres, "sqeuclidean").min(1).sum()
        < 1.04 * KMeans(count, random_state=0).fit(x).inertia_
    )


@given(st.lists(st.floats(-1e5, 1e5), min_size=2, max_size=8))
def test_log_odds(logs):
    expected = [value - logsumexp(np.delete(logs, index)) for index, value in enumerate(logs)]
    assert_allclose(log_odds(np.array([logs]))[0], expected, atol=1e-8)
