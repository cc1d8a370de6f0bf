import os
import signal

import numpy as np
import pytest
from distributed import Client, LocalCluster

import spkframe
from helpers import run
from spkframe.features import extraction as features
from spkframe_plugins.algorithms.em import Em

RECIPES = [
    {},
    {"model": "sigma_pnn"},
    {"model": "gmm", "algo": "map", "model.covariance": "full", "model.kernels": 2},
]


@pytest.fixture(scope="module")
def cluster():
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as running:
        yield running


@pytest.fixture(autouse=True)
def many_shards(monkeypatch):
    monkeypatch.setattr(features, "SHARD_BYTES", 1 << 20)


def assert_alike(first, second, voices, tolerance):
    ours, theirs = (
        [*model.likelihoods(voices / "speaker1/0.wav").values()] for model in (first, second)
    )
    np.testing.assert_allclose(ours, theirs, atol=tolerance * np.abs(theirs).max())


@pytest.mark.parametrize("settings", RECIPES, ids=str)
def test_dask_gives_the_local_model(cluster, voices, settings):
    there = spkframe.train(
        voices, engine="dask", engine__address=cluster.scheduler_address, **settings
    )
    here = spkframe.train(voices, **settings)
    assert_alike(there, here, voices, 1e-5)
    assert there.info()["identify_threshold"] == pytest.approx(
        here.info()["identify_threshold"], abs=1e-3
    )


def test_dask_survives_a_killed_worker(cluster, voices, monkeypatch):
    settings, steps, holders = {"model": "pmn", "false_accept": None}, Em.steps, []
    here = spkframe.train(voices, **settings)

    def steps_with_a_death(self, task, model, state=None):
        for number, step in enumerate(steps(self, task, model, state)):
            if number == 2:
                with Client(cluster, set_as_default=False) as client:
                    holders.extend(each[0] for each in client.who_has(task.frames.shards).values())
                    os.kill(client.run(os.getpid)[holders[0]], signal.SIGKILL)
            yield step

    monkeypatch.setattr(Em, "steps", steps_with_a_death)
    there = spkframe.train(
        voices, engine="dask", engine__address=cluster.scheduler_address, **settings
    )
    assert len(set(holders)) == 2
    assert_alike(there, here, voices, 1e-5)


@pytest.mark.parametrize("settings", RECIPES, ids=str)
def test_torch_gives_the_local_model(voices, settings):
    pytest.importorskip("torch")
    settings = settings | {"algo.max_iter": 5, "false_accept": None}
    assert_alike(
        spkframe.train(voices, engine="torch", **settings),
        spkframe.train(voices, **settings),
        voices,
        1e-3,
    )


@pytest.mark.parametrize("engine", ["dask", "torch"])
def test_engines_from_the_command_line(voices, engine, tmp_path):
    pytest.importorskip(engine)
    there, here = (
        run(f"data.train={voices}", "model=pmn", f"engine={each}", cwd=tmp_path)
        for each in (engine, "local")
    )
    assert there["log_likelihood"] == pytest.approx(here["log_likelihood"], abs=1e-3)


def test_torch_multiplies_in_full_and_puts_the_setting_back():
    torch = pytest.importorskip("torch")
    torch.set_float32_matmul_precision("medium")
    try:
        with spkframe.component("engine", "torch", device="cpu").running():
            assert torch.backends.cuda.matmul.fp32_precision == "ieee"
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")
    with torch.autocast("cpu"), pytest.raises(spkframe.SpkframeError):
        spkframe.component("engine", "torch", device="cpu").running().__enter__()


@pytest.mark.parametrize(("device", "cause"), [("mps", "float64"), ("meta", "cannot be used")])
def test_torch_refuses_a_device_by_name(device, cause):
    pytest.importorskip("torch")
    with pytest.raises(spkframe.SpkframeError, match=f"engine.device={device}.*{cause}"):
        spkframe.component("engine", "torch", device=device).running().__enter__()
