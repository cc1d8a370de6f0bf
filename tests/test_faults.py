import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from helpers import (
    COMMAND,
    QUICK,
    clusters,
    interruptible,
    spkframe,
    task_for,
    write_voice,
)
from spkframe import component, load, optimise
from spkframe.checkpoints import Checkpoints
from spkframe.interrupts import unmasked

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


def on_a_full_disk(*arguments, cwd):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    done = subprocess.run(
        [*COMMAND, *arguments],
        cwd=cwd,
        env=os.environ | CACHE,
        capture_output=True,
        text=True,
        preexec_fn=limit,
    )
    assert done.returncode == 2 and "free some space" in done.stderr, done.stderr


def test_a_full_disk_spoils_neither_model_nor_cache(default_model, voices, tmp_path):
    model = shutil.copy(default_model, tmp_path / "model.spk")
    on_a_full_disk(
        "enrol", "model.spk", "new", write_voice(tmp_path / "new.wav", 20, 0), cwd=tmp_path
    )
    assert model.read_bytes() == default_model.read_bytes()
    arguments = [f"data.train={voices}", "tracking=none", "hydra.run.dir=run", *QUICK]
    on_a_full_disk(*arguments, cwd=tmp_path)
    assert not (tmp_path / "run/metrics.json").exists() and not any(tmp_path.rglob("*.part"))
    spkframe(*arguments, cwd=tmp_path, env=CACHE)
    assert json.loads((tmp_path / "run/metrics.json").read_text())["accuracy"] > 0.9


def test_enrolments_at_once_all_land(default_model, tmp_path):
    model = shutil.copy(default_model, tmp_path / "model.spk")
    clips = {f"new{n}": write_voice(tmp_path / f"{n}.wav", 20 + n, 0) for n in range(4)}
    jobs = [
        subprocess.Popen([*COMMAND, "enrol", model, name, clip]) for name, clip in clips.items()
    ]
    assert [job.wait() for job in jobs] == [0] * 4
    assert set(load(model).speakers[14:]) == set(clips)


def test_an_interrupt_inside_other_errors_is_still_an_interrupt():
    with pytest.raises(KeyboardInterrupt, match="15"), unmasked():
        wrapped = SystemError()
        wrapped.__cause__ = KeyboardInterrupt(15)
        raise SystemError from wrapped
    with pytest.raises(SystemError), unmasked():
        raise SystemError from ValueError()


def test_an_interrupt_inside_a_destructor_is_not_lost():
    code = (
        "import signal, time, spkframe.interrupts as i; i.handle_signals();"
        "type('A', (), {'__del__': lambda _: signal.raise_signal(signal.SIGTERM)})();"
        "time.sleep(30)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode and done.stderr.endswith("KeyboardInterrupt: 15\n")
