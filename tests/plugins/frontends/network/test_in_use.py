"""The front-end in training, the cache, Dask, model files and the pyfunc model."""

import numpy as np
import pytest
from distributed import LocalCluster

import spkframe
from helpers import write_voice, write_voices
from networks import tiny_network
from spkframe.pyfunc import Served
from spkframe_plugins.frontends.network.loading import Network


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_voices(tmp_path_factory.mktemp("corpus"), ["ann", "bob", "cat"])


@pytest.fixture(scope="module")
def bob(tmp_path_factory):
    return write_voice(tmp_path_factory.mktemp("test") / "bob.wav", 1, 9)


def train(corpus, network, **settings):
    return spkframe.train(
        corpus, frontend="campplus", frontend__network=network, false_accept=None, **settings
    )


def test_a_model_file_is_served_and_holds_no_weights(corpus, bob, tmp_path):
    network, path = tiny_network(tmp_path / "n.onnx", dims=128), tmp_path / "model.spk"
    train(corpus, network).save(path)
    (decision,) = Served(str(path)).predict([{"audio": bob.read_bytes()}])
    assert decision["speaker"] == "bob"
    weights = (tmp_path / "n.onnx").read_bytes()[-5000:-4900]
    assert len(set(weights)) > 30 and weights not in path.read_bytes()
    tiny_network(network, dims=128, seed=1)
    with pytest.raises(spkframe.SpkframeError, match="not the one that made the model"):
        spkframe.load(path).identify(bob)


def test_embeddings_are_cached_until_the_network_changes(corpus, tmp_path, monkeypatch):
    calls, embed = [], Network.embed
    monkeypatch.setattr(Network, "embed", lambda *given: calls.append(1) or embed(*given))
    network, counts = tiny_network(tmp_path / "n.onnx"), []
    for is_changed in (False, False, True):
        if is_changed:
            tiny_network(network, comment="the same probe, from another file")
        train(corpus, network, cache=True)
        counts.append(len(calls))
    assert counts[0] > 0 and np.diff(counts).tolist() == [0, counts[0]]


def test_a_worker_process_finds_the_network(corpus, bob, tmp_path, monkeypatch):
    local = {"host": "127.0.0.1", "dashboard_address": None}
    local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster:
        monkeypatch.chdir(tmp_path)
        network = tiny_network("n.onnx")
        there = train(corpus, network, engine="dask", engine__address=cluster.scheduler_address)
    here = train(corpus, network)
    assert there.likelihoods(bob) == pytest.approx(here.likelihoods(bob), abs=1e-4)
