import base64
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests
from mlflow import MlflowClient

from helpers import COMMAND, QUICK, free_port, interruptible, spkframe, wait_for
from spkframe.runs import tracking
from spkframe.runs.tracking import Tracking


def logged(folder):
    client = MlflowClient(f"sqlite:///{folder}/mlflow.db")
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
    folder = tmp_path_factory.mktemp("été (1)")
    done = spkframe(
        f"data.train={voices}", "model=sigma_pnn", "algo=gem", "hydra.run.dir=run", cwd=folder
    )
    assert "MLflow" not in done.stderr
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
    assert {"model", "model.spk", "report.html", "predictions.csv"} <= {
        file.path for file in client.list_artifacts(identity)
    }


def test_the_logged_model_is_served(tracked, voices, tmp_path):
    client, (run,) = logged(tracked)
    model, port = client.download_artifacts(run.info.run_id, "model", tmp_path), free_port()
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


def test_a_parallel_sweep_is_a_parent_with_children(tmp_path):
    spkframe("-m", "hydra/launcher=joblib", "seed=0,1", *QUICK, cwd=tmp_path)
    client, runs = logged(tmp_path)
    (parent,) = (run.info for run in runs if "mlflow.parentRunId" not in run.data.tags)
    assert sorted(run.data.tags.get("mlflow.parentRunId", "") for run in runs) == [
        "",
        parent.run_id,
        parent.run_id,
    ]
    assert {run.info.status for run in runs} == {"FINISHED"}
    assert {"comparison.csv", "comparison.png"} <= {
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
    assert "secret" not in done.stderr + (tmp_path / "run/report.html").read_text()
    assert (tmp_path / "run/model.spk").exists()


def test_a_tracking_server_in_the_environment_gets_nothing(tmp_path):
    spkframe(
        *QUICK, cwd=tmp_path, env={"MLFLOW_TRACKING_URI": f"sqlite:///{tmp_path}/elsewhere.db"}
    )
    assert len(logged(tmp_path)[1]) == 1
    assert not (tmp_path / "elsewhere.db").exists()


def test_telemetry_is_off(tmp_path):
    code = (
        "from spkframe.runs.tracking import Tracking; Tracking(uri='http://127.0.0.1:9')._connect();"
        "from mlflow.environment_variables import MLFLOW_DISABLE_TELEMETRY as off; print(off.get())"
    )
    environment = {key: value for key, value in os.environ.items() if not key.startswith("MLFLOW")}
    assert (
        subprocess.check_output(
            [sys.executable, "-c", code], env=environment, text=True, cwd=tmp_path
        )
        == "True\n"
    )


def test_a_run_interrupted_while_logging_is_not_finished(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(tracking, "_log_pyfunc", interrupt)
    store = Tracking(uri=f"sqlite:///{tmp_path}/mlflow.db")
    with pytest.raises(KeyboardInterrupt):
        store.end(store.begin("run", {}), model=tmp_path)
    assert [run.info.status for run in logged(tmp_path)[1]] == ["KILLED"]


@pytest.mark.parametrize(
    ("number", "status"),
    [(signal.SIGINT, "KILLED"), (signal.SIGTERM, "KILLED"), (signal.SIGKILL, "RUNNING")],
)
def test_an_interrupted_sweep_is_not_finished(number, status, tmp_path):
    job = interruptible("-m", *QUICK, "algo.tol=0", "algo.max_iter=1000000", cwd=tmp_path)
    job.send_signal(number)
    assert b"Traceback" not in job.communicate(timeout=120)[1] and job.returncode
    assert [run.info.status for run in logged(tmp_path)[1]] == [status]
