import json
import os
import signal
import socket
import subprocess
import sys
import time
from itertools import islice

import numpy as np
import soundfile

from spkframe import Frames, Task, component
from spkframe.data.demo import speak

COMMAND = [sys.executable, "-m", "spkframe"]
QUICK = ["model=gmm", "model.kernels=4", "open_set.false_accept=null"]


def clusters(seed=0, speakers=3, dims=4, frames=200):
    """Each speaker's frames: overlapping clusters that all share, in their own proportions."""
    rng = np.random.default_rng(seed)
    centres, mixing = rng.normal(0, 2, (5, dims)), np.eye(dims) + rng.normal(0, 0.3, (dims, dims))
    data = []
    for speaker in range(speakers):
        chosen = rng.choice(5, frames + 37 * speaker, p=rng.dirichlet(np.full(5, 2)))
        data.append(
            centres[chosen]
            + rng.normal(0, 0.5, dims)
            + rng.normal(size=(len(chosen), dims)) @ mixing
        )
    return data


def task_for(data, model, init="kmeans", seed=0, **settings):
    frames = Frames.of(data, range(len(data)))
    return Task.of(
        component("model", model, **settings), component("init", init), frames, seed=(seed,)
    )


def encoded(task):
    """Each speaker's frames in the model's units."""
    return [own.values.astype(float) for _, own in task.frames.gather().by_speaker()]


def steps(task, algo, count, start=None, **settings):
    algorithm = component("algo", algo, **settings)
    return list(islice(algorithm.steps(task, start or algorithm.start(task)), count + 1))


def write_voice(path, voice, take, seconds=3.0):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, speak(voice, take, seconds), 16_000)
    return path


def write_voices(folder, names, takes=4):
    for voice, name in enumerate(names):
        for take in range(takes):
            write_voice(folder / name / f"{take}.wav", voice, take)
    return folder


def spkframe(*arguments, cwd, status=0, env=None):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        cwd=cwd,
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        timeout=600,
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def run(*arguments, cwd, folder="run"):
    """A run without tracking; returns its metrics."""
    spkframe("tracking=none", f"hydra.run.dir={folder}", *arguments, cwd=cwd)
    return json.loads((cwd / folder / "metrics.json").read_text())


def json_lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def interruptible(*arguments, cwd):
    """A run that has saved a checkpoint in `cwd`. It heeds Ctrl-C even if this process does not."""
    job = subprocess.Popen(
        [*COMMAND, *arguments, "checkpoint_seconds=0"],
        cwd=cwd,
        env=os.environ | {"SPKFRAME_CACHE": "cache"},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_for(lambda: any(cwd.glob("cache/checkpoints/[!.]*")))
    return job


def install(site, package, module, source=None):
    """Lay out a distribution as pip would."""
    (metadata := site / f"{package.replace('-', '_')}-1.dist-info").mkdir(parents=True)
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(f"[spkframe]\n{module} = {module}\n")
    if source:
        (site / f"{module}.py").write_text(source)
    return {"PYTHONPATH": os.pathsep.join([str(site), *filter(None, [os.getenv("PYTHONPATH")])])}
