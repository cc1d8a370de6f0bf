import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import sqrtm
from scipy.stats import multivariate_normal
from sklearn.covariance import oas

import spkframe
from spkframe.features.shard import traits_of
from spkframe_plugins.models.embeddings.backends import CosineBackend, PldaBackend
from spkframe_plugins.models.embeddings.calls import Widening
from spkframe_plugins.models.embeddings.scatter import Scatter, shrunk


def voices(speakers, each, dims, seed=0, noise=0.5):
    """Speakers × vectors × dimensions, about a common offset, with correlated variation."""
    rng = np.random.default_rng(seed)
    mixing = np.eye(dims) + rng.normal(0, dims**-0.5, (dims, dims))
    centres = rng.normal(1, 1, (speakers, 1, dims))
    return centres + noise * rng.normal(size=(speakers, each, dims)) @ mixing


def flat(data):
    return data.reshape(-1, data.shape[2]), np.arange(len(data)).repeat(data.shape[1])


def test_shrinkage_is_that_of_scikit_learn():
    sample = flat(voices(1, 30, 12))[0]
    expected = oas(sample, assume_centered=True)[0]
    assert_allclose(shrunk(sample.T @ sample / 30, 30, 0), expected)


def test_covariances_are_recovered_from_speakers_of_unequal_counts():
    rng = np.random.default_rng(0)
    within, between = np.array([[2, 0.8], [0.8, 1]]), np.array([[1, -0.9], [-0.9, 3]])
    speakers = rng.permutation(np.arange(30_000).repeat(rng.integers(1, 6, 30_000)))
    vectors = rng.multivariate_normal([5, -2], between, 30_000)[speakers]
    vectors += rng.multivariate_normal([0, 0], within, len(speakers))
    scatter = Scatter.of(vectors, speakers)
    assert_allclose(scatter.centre(), [5, -2], atol=0.03)
    assert_allclose(scatter.within(0), within, atol=0.03)
    assert_allclose(scatter.between(scatter.within(0), 0), between, atol=0.08)


def test_cosines_are_those_of_centred_and_whitened_vectors():
    data = voices(40, 50, 6)
    means = data.mean(1)
    centre = means.mean(0)
    centre *= 1 - np.trace(np.cov(means.T)) / 40 / (centre @ centre)
    within = np.mean([np.cov(own.T) for own in data], 0)
    root = np.linalg.inv(sqrtm(0.7 * within + 0.3 * np.trace(within) / 6 * np.eye(6)))
    a, b = (data[0, 0] - centre) @ root, (means[1] - centre) @ root

    backend = CosineBackend.fit(*flat(data), shrinkage=0.3)
    score = backend.probes(data[0, :1]) @ backend.templates(means[1:2], np.array([50])).T
    assert_allclose(score, a @ b / np.linalg.norm(a) / np.linalg.norm(b), atol=1e-5)


@pytest.mark.parametrize("count", [1, 4])
def test_plda_is_the_ratio_of_the_joint_density_to_the_product_of_the_marginals(count):
    data = voices(40, 10, 5)
    backend, counts = PldaBackend.fit(*flat(data)), np.array([count])

    def log_density(vectors):
        """Of vectors that share one speaker."""
        n = len(vectors)
        covariance = np.kron(np.ones((n, n)), np.diag(backend.between)) + np.eye(5 * n)
        return multivariate_normal(cov=covariance).logpdf(vectors.ravel())

    mean = data[0, :count].mean(0, keepdims=True)
    spread = np.random.default_rng(1).normal(size=(count, 5))
    enrolled = backend.latent(mean, counts) + spread - spread.mean(0)
    for vector in data[:3, -1:]:
        test = backend.latent(vector)
        ratio = log_density(np.vstack([enrolled, test])) - log_density(enrolled) - log_density(test)
        score = backend.probes(vector) @ backend.templates(mean, counts).T
        assert_allclose(score, ratio, rtol=1e-4, atol=1e-3)


def test_the_latent_space_of_plda_makes_both_covariances_diagonal():
    data = voices(2000, 8, 4)
    backend = PldaBackend.fit(*flat(data))
    latent = ((backend.embed(flat(data)[0]) - backend.mean) @ backend.to_latent).reshape(data.shape)
    assert_allclose(np.mean([np.cov(own.T) for own in latent], 0), np.eye(4), atol=0.03)
    assert_allclose(np.cov(latent.mean(1).T), np.diag(backend.between + 1 / 8), atol=0.1)


@pytest.mark.parametrize("model", ["cosine", "plda"])
@pytest.mark.parametrize(
    ("speakers", "each", "dims"), [(2, 1, 192), (3, 4, 512), (40, 1, 192), (20, 30, 64)]
)
def test_any_amount_of_data_tells_speakers_apart_and_enrols_more(model, speakers, each, dims):
    data = voices(speakers + 2, each + 1, dims)
    known = {f"s{n}": list(own[:each, None]) for n, own in enumerate(data)}
    newcomers = dict(known.popitem() for _ in range(2))
    recogniser = spkframe.train(known, frontend="precomputed", model=model, false_accept=None)
    for name, vectors in newcomers.items():
        recogniser.enrol(name, vectors)
    named = [recogniser.identify(own[-1:]).speaker for own in data]
    assert named == [f"s{n}" for n in range(len(data))]


@pytest.mark.parametrize("backend", [CosineBackend, PldaBackend])
@pytest.mark.parametrize("vectors", [np.zeros((4, 3)), np.ones((4, 3)), np.eye(4, 1)])
@pytest.mark.parametrize("speakers", [[0, 0, 0, 0], [0, 0, 1, 1], [0, 1, 2, 3]])
def test_degenerate_vectors_give_finite_scores(backend, vectors, speakers):
    fitted = backend.fit(vectors, np.array(speakers))
    assert np.isfinite(fitted.probes(vectors) @ fitted.templates(vectors, np.ones(4)).T).all()


def test_a_shared_language_no_longer_makes_strangers_alike():
    rng = np.random.default_rng(0)
    languages = np.arange(400) % 4
    means = rng.normal(size=(400, 50)) + 1.5 * rng.normal(size=(4, 50))[languages]
    vectors, speakers = flat(means[:, None] + rng.normal(0, 0.5, (400, 3, 50)))

    def among_one_language(labels):
        units = CosineBackend.fit(vectors, speakers, 0.8, labels).embed(means[languages == 0])
        return (units @ units.T)[~np.eye(100, dtype=bool)].mean()

    assert among_one_language(None) > 0.5 and among_one_language(languages[speakers]) < 0.03


def calls_and_originals(count):
    """A call has its dimensions turned round and shifted, so the exact inverse is known."""
    wide = np.random.default_rng(0).normal(size=(count, 4))
    traits = traits_of(np.ones(2 * count), *[np.arange(2).repeat(count)] * 2)
    vectors, speakers = np.vstack([wide, 0.5 * np.roll(wide, 1, 1) + 3]), np.tile(range(count), 2)
    return spkframe.Shard(vectors, np.ones(2 * count, int), speakers, traits=traits), wide


def test_widening_undoes_a_linear_channel_and_leaves_other_vectors_alone():
    shard, wide = calls_and_originals(2000)
    widened = Widening.fit(shard)(shard)
    assert (widened[:2000] == wide).all()
    assert_allclose(widened[2000:], wide, atol=0.02)


def test_few_callers_teach_no_widening():
    assert Widening.fit(calls_and_originals(5)[0]) is None
