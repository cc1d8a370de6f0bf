import json
import os
import resource
import shutil
import subprocess

from helpers import (
    COMMAND,
    QUICK,
    spkframe,
    write_voice,
)
from spkframe import load

CACHE = {"SPKFRAME_CACHE": "cache"}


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
