import signal
from dataclasses import replace

import numpy as np
import pytest

from helpers import (
    QUICK,
    clusters,
    interruptible,
    spkframe,
    task_for,
)
from spkframe import component, optimise
from spkframe.training.checkpoints import Checkpoints

CACHE = {"SPKFRAME_CACHE": "cache"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_killed_run_keeps_the_last_model_and_resumes_to_the_same_result(voices, number, tmp_path):
    common = [f"data.train={voices}", "tracking=none", *QUICK, "algo.tol=0"]
    long = [*common, "algo.max_iter=500"]
    spkframe(*common, "algo.max_iter=1", "hydra.run.dir=run", cwd=tmp_path)
    before = (tmp_path / "run/model.spk").read_bytes()
    job = interruptible(*long, "hydra.run.dir=run", cwd=tmp_path)
    job.send_signal(number)
    assert b"Traceback" not in job.communicate()[1]
    assert job.returncode in (128 + number, -signal.SIGKILL)
    assert (tmp_path / "run/model.spk").read_bytes() == before

    assert "Resuming" in spkframe(*long, "hydra.run.dir=run", cwd=tmp_path, env=CACHE).stderr
    assert not any(tmp_path.glob("cache/checkpoints/[!.]*"))
    assert "Resuming" not in spkframe(*long, "hydra.run.dir=whole", cwd=tmp_path, env=CACHE).stderr
    assert (tmp_path / "run/model.spk").read_bytes() == (tmp_path / "whole/model.spk").read_bytes()


@pytest.mark.parametrize(
    ("model", "algo", "settings"),
    [
        ("pmn", "em", {"restarts": 3}),
        ("sigma_pnn", "gem", {}),
        ("poe", "cd", {}),
        ("pmn", "mmi", {}),
        ("voiceprint", "map", {}),
    ],
)
@pytest.mark.parametrize("saves", [2, 5])
def test_each_kind_of_training_resumes(model, algo, settings, saves, caplog):
    class Failing(Checkpoints):
        left = saves

        def save_if_due(self, key, progress):
            super().save_if_due(key, progress)
            self.left -= 1
            if not self.left:
                raise KeyboardInterrupt

    task, algorithm = (
        task_for(clusters(frames=600), model),
        component("algo", algo, max_iter=6, tol=0, **settings),
    )
    with pytest.raises(KeyboardInterrupt), Failing(0) as checkpoints:
        optimise(algorithm, replace(task, checkpoints=checkpoints))
    with Checkpoints(1e9) as checkpoints:
        resumed = optimise(algorithm, replace(task, checkpoints=checkpoints))
    whole, shard = optimise(algorithm, task), task.frames.gather()
    assert "Resuming" in caplog.text
    assert (resumed.iterations, resumed.restart) == (whole.iterations, whole.restart)
    np.testing.assert_allclose(resumed.model.scores(shard), whole.model.scores(shard), rtol=1e-5)
