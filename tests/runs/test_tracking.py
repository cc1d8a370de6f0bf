import base64
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
import pytest
import requests
from mlflow import MlflowClient

from helpers import COMMAND, QUICK, free_port, interruptible, spkframe, wait_for
from spkframe import SpkframeError
from spkframe.runs import live, side
from spkframe.runs.logbook import Entry, Outputs
from spkframe.runs.provenance import origin
from spkframe.runs.store import uri_of
from spkframe.runs.tracking import Tracking


def logged(folder):
    client = MlflowClient(uri := uri_of(folder / "mlflow.db"), uri)
    return client, client.search_runs([client.get_experiment_by_name("spkframe").experiment_id])


@contextmanager
def serving(command, url, cwd):
    """Docker is kept off the path, or MLflow would contact it."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{cwd}"}
    server = subprocess.Popen(command, cwd=cwd, env=environment, start_new_session=True)

    def answers():
        assert server.poll() is None
        try:
            return requests.get(url, timeout=5).ok
        except requests.RequestException:
            return False

    try:
        wait_for(answers)
        yield
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@pytest.fixture(scope="module")
def tracked(voices, tmp_path_factory):
    """A project with one run."""
    folder = tmp_path_factory.mktemp("projects") / "été (1) a%20b"
    folder.mkdir()
    commit = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", "commit", "-qm", "a"]
    for command in (["git", "init", "-q"], [*commit, "--allow-empty"]):
        subprocess.run(command, cwd=folder, check=True)
    labels = ["tracking.name=first try", "tracking.tags.room=B12", "tracking.register=voices"]
    settings = ["model=sigma_pnn", "algo=gem", "algo.max_iter=5", "hydra.job.chdir=true"]
    done = spkframe(f"data.train={voices}", *settings, *labels, "hydra.run.dir=run", cwd=folder)
    assert "MLflow" not in done.stderr
    assert [*folder.parent.iterdir()] == [folder] and not (folder / "run/mlflow.db").exists()
    (folder / "printed.txt").write_text(done.stdout, encoding="utf-8")
    return folder


def test_a_run_logs_its_settings_curves_figures_and_files(tracked):
    client, (run,) = logged(tracked)
    figures, identity = json.loads((tracked / "run/metrics.json").read_text()), run.info.run_id
    assert run.info.status == "FINISHED"
    assert {
        "model": "sigma_pnn",
        "algo": "gem",
        "model.sigma": "1.0",
    }.items() <= run.data.params.items()
    assert run.data.metrics["accuracy"] == figures["accuracy"]
    for curve in ("objective", "delta_q", "beta", "beta_17a"):
        assert len(client.get_metric_history(identity, f"training/{curve}")) > 2
    assert {".hydra", "model.spk", "report.html", "predictions.csv"} <= {
        file.path for file in client.list_artifacts(identity)
    }


def test_a_run_can_be_traced_to_its_code_command_and_corpus(tracked, voices):
    _, (run,) = logged(tracked)
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=tracked, text=True).strip()
    assert {
        "mlflow.runName": "first try",
        "room": "B12",
        "mlflow.source.git.commit": head,
        "version.spkframe": version("spkframe"),
    }.items() <= run.data.tags.items()
    assert "model=sigma_pnn algo=gem" in run.data.tags["spkframe.command"]
    (corpus,) = (each.dataset for each in run.inputs.dataset_inputs)
    assert json.loads(corpus.source)["uri"] == str(voices) and corpus.digest
    assert "data.source" not in run.data.params


def test_the_model_is_listed_registered_and_private(tracked, voices, tmp_path):
    client, (run,) = logged(tracked)
    (model,) = client.search_logged_models([run.info.experiment_id])
    assert (model.source_run_id, model.status) == (run.info.run_id, "READY")
    printed = (tracked / "printed.txt").read_text(encoding="utf-8")
    assert f"mlflow models serve -m runs:/{run.info.run_id}/model" in printed
    assert "models:/voices/1" in printed
    copies = sorted(tracked.rglob("model.spk"), key=lambda path: path.parent.name == "data")
    assert len(copies) == 3 and not any(each.stat().st_mode & 0o077 for each in copies)
    assert client.get_model_version_download_uri("voices", "1") == model.artifact_location
    loaded = mlflow.pyfunc.load_model(shutil.copytree(copies[-1].parents[1], tmp_path / "model"))
    row = {"audio": (voices / "speaker4/0.wav").read_bytes()}
    assert len(loaded.predict([row], params={"top": 3})[0]["ranking"]) == 3


def test_a_copied_project_keeps_its_artifacts_to_itself(tracked, tmp_path):
    copy, before = shutil.copytree(tracked, tmp_path / "copy"), set(tracked.rglob("*"))
    spkframe(*QUICK, cwd=copy)
    assert set(tracked.rglob("*")) == before
    client, runs = logged(copy)
    places = [run.info.artifact_uri for run in runs]
    places.append(client.get_model_version_download_uri("voices", "1"))
    assert len(places) == 3 and all(place.startswith(copy.as_uri()) for place in places)


def test_the_logged_model_is_served(tracked, voices, tmp_path, monkeypatch):
    _, (run,) = logged(tracked)
    model, port = f"runs:/{run.info.run_id}/model", free_port()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri_of(tracked / "mlflow.db"))
    (tmp_path / "bash").symlink_to(shutil.which("bash"))
    command = [
        sys.executable,
        "-m",
        "mlflow",
        "models",
        "serve",
        "-m",
        model,
        "--env-manager",
        "local",
        "-p",
        str(port),
    ]
    audio = base64.b64encode((voices / "speaker4/0.wav").read_bytes()).decode()
    with serving(command, f"http://127.0.0.1:{port}/ping", tmp_path):
        reply = requests.post(
            f"http://127.0.0.1:{port}/invocations", json={"dataframe_records": [{"audio": audio}]}
        )
    assert reply.json()["predictions"][0]["speaker"] == "speaker4"


def test_the_dashboard_shows_the_store(tracked):
    port = free_port()
    with serving([*COMMAND, "ui", "--port", str(port)], f"http://127.0.0.1:{port}/health", tracked):
        reply = requests.get(
            f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/search?max_results=9"
        )
    assert "spkframe" in [each["name"] for each in reply.json()["experiments"]]


def test_a_parallel_sweep_is_a_parent_with_children_and_logs_each_job_once(tmp_path):
    for launcher, seeds in [("joblib", "0,1"), ("basic", "0,1,2")]:
        sweep = ["-m", f"hydra/launcher={launcher}", f"seed={seeds}", "hydra.sweep.dir=sweep"]
        spkframe(*sweep, *QUICK, cwd=tmp_path)
    client, runs = logged(tmp_path)
    (parent,) = (run.info for run in runs if "mlflow.parentRunId" not in run.data.tags)
    children = [run for run in runs if run.data.tags.get("mlflow.parentRunId") == parent.run_id]
    assert sorted(run.info.run_name for run in children) == ["seed=0", "seed=1", "seed=2"]
    assert parent.run_name == "seed=0,1,2"
    assert [run.info.status for run in runs] == ["FINISHED"] * 4
    assert {"comparison.csv", "comparison.png", "det.pdf"} <= {
        file.path for file in client.list_artifacts(parent.run_id)
    }


def test_eight_runs_at_once_on_a_new_store_all_log(tmp_path):
    jobs = [subprocess.Popen([*COMMAND, *QUICK, f"seed={seed}"], cwd=tmp_path) for seed in range(8)]
    assert [job.wait() for job in jobs] == [0] * 8
    runs = logged(tmp_path)[1]
    assert sorted((int(run.data.params["seed"]), run.info.status) for run in runs) == [
        (seed, "FINISHED") for seed in range(8)
    ]
    assert len(list(tmp_path.glob("outputs/*/metrics.json"))) == 8


def test_an_unreachable_server_loses_nothing(tmp_path):
    done = spkframe(
        *QUICK,
        f"tracking.uri=http://me:secret@127.0.0.1:{free_port()}",
        "hydra.run.dir=run",
        cwd=tmp_path,
    )
    assert "Not logged to MLflow" in done.stderr and "accuracy" in done.stdout
    files = [(tmp_path / "run" / name).read_text("utf-8") for name in ("report.html", "run.json")]
    assert not any("secret" in text for text in (done.stdout, done.stderr, *files))
    assert (tmp_path / "run/model.spk").exists()


def test_a_tracking_server_in_the_environment_gets_nothing(tmp_path):
    spkframe(
        *QUICK, cwd=tmp_path, env={"MLFLOW_TRACKING_URI": f"sqlite:///{tmp_path}/elsewhere.db"}
    )
    assert len(logged(tmp_path)[1]) == 1
    assert not (tmp_path / "elsewhere.db").exists()


def test_telemetry_is_off(tmp_path):
    code = (
        "from spkframe.runs import store; store.configure();"
        "from mlflow.environment_variables import MLFLOW_DISABLE_TELEMETRY as off; print(off.get())"
    )
    environment = {key: value for key, value in os.environ.items() if not key.startswith("MLFLOW")}
    assert (
        subprocess.check_output(
            [sys.executable, "-c", code], env=environment, text=True, cwd=tmp_path
        )
        == "True\n"
    )


def test_a_store_of_a_newer_mlflow_costs_a_sweep_one_warning(tracked, tmp_path):
    store = shutil.copy(tracked / "mlflow.db", tmp_path)
    with closing(sqlite3.connect(store)) as database, database:
        database.execute("UPDATE alembic_version SET version_num = 'ffffffffffff'")
    done = spkframe("-m", "seed=0,1", *QUICK, "hydra.sweep.dir=sweep", cwd=tmp_path)
    assert done.stderr.count("Not logged to MLflow") == 1
    assert len(list(tmp_path.glob("sweep/*/metrics.json"))) == 2


@pytest.mark.parametrize(
    "uri",
    ["localhost:5000", "mlruns", "file:mlruns", "file:///a.db", "sqlite:///", "http://", "a://b"],
)
def test_a_uri_that_cannot_work_is_refused(uri, tmp_path):
    with pytest.raises(SpkframeError, match=r"sqlite:///mlflow\.db"):
        Tracking(uri=uri).checked(tmp_path)


@pytest.mark.parametrize("name", ["what?", "a%20b", "x?y=z"])
@pytest.mark.parametrize(
    "uri", ["sqlite:///my runs.db", "my runs.db", "sqlite:///my runs.db?timeout=9"]
)
def test_the_store_lies_in_the_working_folder(name, uri, tmp_path):
    assert Tracking(uri=uri).checked(tmp_path / name).file == tmp_path / name / "my runs.db"


@pytest.mark.parametrize(("number", "flags"), [(signal.SIGINT, ["-m"]), (signal.SIGKILL, [])])
def test_a_long_run_is_seen_training_and_then_killed(number, flags, tmp_path):
    def has_curves():
        if not (tmp_path / "mlflow.db").exists():
            return False
        with closing(sqlite3.connect(tmp_path / "mlflow.db", timeout=60)) as database:
            return database.execute(
                "SELECT * FROM metrics WHERE key = 'training/objective'"
            ).fetchone()

    job = interruptible(*flags, *QUICK, "algo.tol=0", "algo.max_iter=1000000", cwd=tmp_path)
    try:
        wait_for(has_curves)
        assert {run.info.status for run in logged(tmp_path)[1]} == {"RUNNING"}
    finally:
        job.send_signal(number)
    assert b"Traceback" not in job.communicate(timeout=120)[1] and job.returncode
    assert [run.info.status for run in logged(tmp_path)[1]] == ["KILLED"] * (1 + len(flags))


def test_a_long_run_that_fails_says_so_and_keeps_its_curves(tmp_path, monkeypatch):
    monkeypatch.setattr(live, "SHORT_RUN_SECONDS", 0)
    monkeypatch.setattr(side, "start", lambda: None)  # so MLflow is called in this process
    entry = Entry(Tracking().checked(tmp_path), "key", "run", origin([], tmp_path), 0, {})
    history = [{"seconds": n, "objective": -1 / n} for n in (1, 2, 3)]
    with pytest.raises(SpkframeError), live.Live(entry, Outputs(), restarts=1) as shown:
        for reached in (1, 2, 3, 1):  # the last is of a second fit
            shown.watch(history[:reached])
        wait_for(lambda: shown.is_shown)
        raise SpkframeError("training diverged")
    client, (run,) = logged(tmp_path)
    assert run.info.status == "FAILED" and "fit_2/objective" in run.data.metrics
    curve = client.get_metric_history(run.info.run_id, "training/objective")
    assert sorted((point.step, point.value) for point in curve) == [
        (0, -1),
        (1, -1 / 2),
        (2, -1 / 3),
    ]
