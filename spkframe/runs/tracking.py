"""Logging finished runs to MLflow. This is the one module that imports it, and it does so late."""

import json
import logging
import os
import re
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from spkframe.base.errors import require
from spkframe.base.files import replacing

ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
SQLITE = "sqlite:///"
LONGEST_VALUE = 6000
KIND = {"mlflow.experimentKind": "custom_model_development"}
PAGE = "#/experiments?workflowType=machine_learning"
"""These keep the dashboard on runs, and off its pages for language models."""


@dataclass
class Tracking:
    enabled: bool = True
    uri: str = f"{SQLITE}mlflow.db"
    experiment: str = "spkframe"

    @property
    def store(self) -> Path | None:
        """The file of an SQLite store."""
        if "://" not in self.uri and self.uri.endswith(".db"):
            return Path(self.uri).absolute()
        return (
            Path(self.uri.removeprefix(SQLITE)).absolute() if self.uri.startswith(SQLITE) else None
        )

    @property
    def absolute_uri(self) -> str:
        return f"{SQLITE}{self.store}" if self.store else self.uri

    def begin(
        self,
        name: str,
        settings: dict[str, Any],
        parent: str | None = None,
        began: float | None = None,
    ) -> str | None:
        """The id of a new run; None if tracking is off or fails."""
        if self.enabled:
            with self._client() as client:
                from mlflow.entities import Param

                tags = {"mlflow.parentRunId": parent} if parent else {}
                start = int(1000 * (began or time.time()))
                run = client.create_run(self._experiment(client), start, tags, name[:250])
                params = [
                    Param(_key(key), str(value)[:LONGEST_VALUE]) for key, value in settings.items()
                ]
                client.log_batch(run.info.run_id, params=params)
                return run.info.run_id
        return None

    def end(
        self,
        run: str | None,
        status: str = "FINISHED",
        *,
        metrics: dict[str, Any] | None = None,
        history: Sequence[dict[str, float]] = (),
        files: Sequence[Path] = (),
        model: Path | None = None,
    ) -> None:
        if run is None:
            return
        with self._client() as client:
            from mlflow.entities import Metric

            now, reached = int(1000 * time.time()), "KILLED"
            points = [(key, value, 0) for key, value in _numbers(metrics or {})]
            points += [
                (f"training/{k}", v, step)
                for step, each in enumerate(history)
                for k, v in each.items()
            ]
            try:
                client.log_batch(
                    run, [Metric(_key(key), value, now, step) for key, value, step in points]
                )
                for file in files:
                    client.log_artifact(run, str(file))
                if model:
                    _log_pyfunc(client, run, model)
                reached = status
            except Exception:
                reached = "FAILED"
                raise
            finally:
                client.set_terminated(run, reached)

    @contextmanager
    def _client(self) -> Iterator[Any]:
        """The results are on disk by now, so no failure of MLflow's is the run's."""
        try:
            yield self._connect()
        except Exception as error:
            cause = str(error).partition("\n")[0][:200]
            logging.getLogger("spkframe").warning(
                "Not logged to MLflow (%s). The run's files are complete; check tracking.uri.",
                without_password(cause),
            )

    def _connect(self) -> Any:
        for name, value in ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        from mlflow import MlflowClient

        if self.store and not self.store.exists():
            # MLflow leaves a new store corrupt if it is raced or interrupted.
            with self._lock():
                if not self.store.exists():
                    with replacing(self.store) as draft:
                        MlflowClient(f"{SQLITE}{draft}").search_experiments(max_results=1)
        return MlflowClient(self.absolute_uri)

    def _lock(self) -> Any:
        from filelock import FileLock

        assert self.store
        return FileLock(self.store.with_name(f".{self.store.name}.lock"))

    def _experiment(self, client: Any) -> str:
        from mlflow.exceptions import MlflowException

        if client.get_experiment_by_name(self.experiment) is None:
            artifacts = self.store and self.store.with_name("mlartifacts").as_uri()
            with suppress(MlflowException):  # another run was first
                client.create_experiment(self.experiment, artifacts, KIND)
        experiment = client.get_experiment_by_name(self.experiment)
        if experiment.lifecycle_stage == "deleted":
            raise ValueError(
                f"the experiment {self.experiment} is deleted; set tracking.experiment"
            )
        return experiment.experiment_id

    def serve_dashboard(self, port: int) -> None:
        """Become the dashboard, on loopback."""
        require(
            self.store is None or self.store.exists(),
            f"there is no {self.store}; train a model here first, or give --uri",
        )
        command = [
            "ui",
            "--backend-store-uri",
            self.absolute_uri,
            "--host",
            "127.0.0.1",
            "--port",
            str(port),
            "--workers",
            "1",
        ]
        # With Docker on the path, MLflow would contact it.
        environment = {**ENVIRONMENT, **os.environ, "PATH": str(Path(sys.executable).parent)}
        environment.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
        print(f"The dashboard will be at http://127.0.0.1:{port}/{PAGE}", flush=True)
        os.execve(sys.executable, [sys.executable, "-m", "mlflow", *command], environment)


def without_password(value: Any) -> Any:
    return re.sub(r"//[^/\s]*@", "//", value) if isinstance(value, str) else value


def _key(name: str) -> str:
    return re.sub(r"[^\w./ -]", "_", name)[:250]


def _numbers(figures: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for key, value in figures.items():
        if isinstance(value, dict) and (key != "tests" or len(value) > 1):
            yield from _numbers(value, f"{prefix}{key}/")
        elif isinstance(value, tuple):
            yield from zip((f"{prefix}{key}_low", f"{prefix}{key}_high"), value, strict=True)
        elif isinstance(value, int | float):
            yield prefix + key, float(value)


def _log_pyfunc(client: Any, run: str, model: Path) -> None:
    from mlflow.pyfunc import save_model

    from spkframe.contracts.registry import registry

    packages = {
        option.package for group in registry().options.values() for option in group.values()
    }
    with tempfile.TemporaryDirectory() as folder:
        requirements = [_requirement(package) for package in sorted(packages)]
        save_model(
            folder,
            loader_module="spkframe.pyfunc",
            data_path=str(model),
            pip_requirements=requirements,
        )
        client.log_artifacts(run, folder, "model")


def _requirement(package: str) -> str:
    """By where it was installed from, if not an index: the name there may be a stranger's."""
    installed = distribution(package)
    match json.loads(installed.read_text("direct_url.json") or "null"):
        case {"url": url, "vcs_info": {"vcs": system, "commit_id": commit}}:
            return f"{package} @ {system}+{url}@{commit}"
        case {"url": url}:
            return f"{package} @ {url}"
    return f"{package}=={installed.version}"
