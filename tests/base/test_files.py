import json
import os
import resource
import shutil
import signal
import stat
import subprocess
import sys

import pytest

from helpers import (
    COMMAND,
    QUICK,
    spkframe,
    write_voice,
)
from spkframe import load
from spkframe.base.files import replacing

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


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_draft_is_private_from_the_start_and_an_edit_keeps_the_permissions(tmp_path):
    path = tmp_path / "model.spk"
    with replacing(path, private=True) as draft:
        assert mode(draft) == 0o600
    assert mode(path) == 0o600
    path.chmod(0o640)
    with replacing(path, private=True) as draft:
        assert mode(draft) == 0o600
    assert mode(path) == 0o640
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can edit another's private file")
def test_an_edit_keeps_the_owner(tmp_path):
    (path := tmp_path / "model.spk").touch(0o600)
    os.chown(path, 1234, 5678)
    with replacing(path) as draft:
        draft.write_text("new")
    assert (path.stat().st_uid, path.stat().st_gid, mode(path)) == (1234, 5678, 0o600)


def test_a_killed_writers_draft_is_cleared_and_a_live_one_is_not(tmp_path):
    code = (
        "import os, pathlib; from spkframe.base.files import replacing\n"
        "with replacing(pathlib.Path('model.spk')) as draft:\n"
        "    draft.write_text('a voice'); os.kill(os.getpid(), 9)"
    )
    assert subprocess.call([sys.executable, "-c", code], cwd=tmp_path) == -signal.SIGKILL
    (stale,) = tmp_path.glob("*.part")
    with replacing(tmp_path / "slow") as live:
        live.write_text("kept")
        with replacing(tmp_path / "model.spk"):
            assert not stale.exists()
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {
        "slow": "kept",
        "model.spk": "",
    }
