"""The calls to MLflow. They are made in the side process, and no failure of theirs is the run's."""

import atexit
import getpass
import logging
import shlex
import shutil
import tempfile
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from spkframe.base.files import make_private
from spkframe.base.text import printable
from spkframe.runs import store
from spkframe.runs.mlflow_values import (
    LONGEST_KEY,
    as_texts,
    dataset_input,
    numbers_in,
    requirement,
    valid_key,
)
from spkframe.runs.provenance import Dataset, without_password
from spkframe.runs.tracking import Tracking

KIND = {"mlflow.experimentKind": "custom_model_development"}
KEY_TAG, PARENT_TAG = "spkframe.key", "mlflow.parentRunId"
SAVED_FIT = "training"
"""What the names of the saved model's curves begin with."""
History = Sequence[dict[str, float]]


class Entry(NamedTuple):
    """What is known of a run before it trains."""

    tracking: Tracking
    key: str
    """A run with this key is taken up again, so a sweep that resumes duplicates none."""
    name: str
    origin: dict[str, Any]
    began: float
    settings: dict[str, Any]
    datasets: Sequence[Dataset] = ()
    parent: str | None = None
    """The key of its sweep."""


class Outputs(NamedTuple):
    """What a run leaves."""

    files: Sequence[Path] = ()
    config: Path | None = None
    """Hydra's folder of YAML files."""
    metrics: dict[str, Any] | None = None
    history: History = ()
    model: Path | None = None
    ended: float | None = None
    """When; it may be logged some time later."""


class LoggedRun:
    """A run in the store, from its start or its resumption until `end`."""

    def __init__(self, entry: Entry) -> None:
        store.configure()
        from mlflow import MlflowClient

        self.entry, self.steps = entry, dict[str, int]()
        if file := entry.tracking.file:
            store.create(file)
        uri = entry.tracking.mlflow_uri()
        self.client = MlflowClient(uri, uri)
        if file:
            store.relocate(file)
        earlier = self._find(entry.key)
        self.id = earlier.run_id if earlier else self._create()
        self.is_done = bool(earlier and earlier.status == "FINISHED" and entry.parent)
        if earlier and not self.is_done:
            self.client.update_run(self.id, "RUNNING", entry.name[:LONGEST_KEY])
            for key, value in self._tags().items():
                self.client.set_tag(self.id, key, value)

    @cached_property
    def experiment(self) -> str:
        from mlflow.exceptions import MlflowException

        name, file = self.entry.tracking.experiment, self.entry.tracking.file
        if self.client.get_experiment_by_name(name) is None:
            with suppress(MlflowException):  # another run was first
                artifacts = file.with_name(store.ARTIFACTS).as_uri() if file else None
                self.client.create_experiment(name, artifacts, KIND)
        experiment: Any = self.client.get_experiment_by_name(name)
        if experiment.lifecycle_stage == "deleted":
            raise ValueError(f"the experiment {name} is deleted; set tracking.experiment")
        return experiment.experiment_id

    def _find(self, key: str) -> Any:
        runs = self.client.search_runs([self.experiment], f"tags.`{KEY_TAG}` = '{key}'")
        return runs[0].info if runs else None

    def _create(self) -> str:
        from mlflow.entities import Param
        from mlflow.exceptions import MlflowException

        entry, start = self.entry, int(1000 * self.entry.began)
        run = self.client.create_run(self.experiment, start, self._tags(), entry.name[:LONGEST_KEY])
        params = [Param(*pair) for pair in as_texts(entry.settings).items()]
        self.client.log_batch(run.info.run_id, params=params)
        for owner in filter(None, [run.info.run_id, run.data.tags.get(PARENT_TAG)]):
            inputs = [*map(dataset_input, entry.datasets)]
            try:
                self.client.log_inputs(owner, inputs)
            except MlflowException:  # another run added the same dataset at the same moment
                self.client.log_inputs(owner, inputs)
        return run.info.run_id

    @property
    def _source(self) -> dict[str, str]:
        tags = {"name": "spkframe", "type": "LOCAL", "git.commit": self.entry.origin["git_commit"]}
        return {f"mlflow.source.{key}": value for key, value in tags.items() if value}

    def _tags(self) -> dict[str, str]:
        entry, origin = self.entry, self.entry.origin
        parent = entry.parent and self._find(entry.parent)
        tags = {
            **entry.tracking.tags,
            **{f"version.{package}": number for package, number in origin["versions"].items()},
            KEY_TAG: entry.key,
            "spkframe.command": origin["command"],
            "spkframe.commit": origin["spkframe_commit"],
            **self._source,
            PARENT_TAG: parent and parent.run_id,
        }
        with suppress(KeyError, OSError):  # a container's user may have no name
            tags["mlflow.user"] = getpass.getuser()
        return as_texts({key: value for key, value in tags.items() if value is not None})

    def add_curves(self, fit: str, first: int, history: History) -> None:
        """Log the iterations from `first` on, less those that the store has."""
        if fit not in self.steps:
            self.steps[fit] = len(self.client.get_metric_history(self.id, f"{fit}/seconds"))
        self._log(
            (f"{fit}/{name}", value, step)
            for step, record in enumerate(history, first)
            if step >= self.steps[fit]
            for name, value in record.items()
        )
        self.steps[fit] = max(self.steps[fit], first + len(history))

    def _log(self, points: Iterator[tuple[str, float, int]], model: str | None = None) -> None:
        from mlflow.entities import Metric

        now = int(1000 * time.time())
        metrics = [Metric(valid_key(key), value, now, step, model) for key, value, step in points]
        self.client.log_batch(self.id, metrics)

    def end(self, status: str, outputs: Outputs) -> list[tuple[str, str]]:
        """Returns labelled lines for the terminal, which say where it is."""
        if self.is_done:
            return []
        reached = "FAILED"
        try:
            self.add_curves(SAVED_FIT, 0, outputs.history)
            for file in filter(Path.exists, outputs.files):
                self.client.log_artifact(self.id, str(file))
            for file in outputs.config.glob("*.yaml") if outputs.config else ():
                text = without_password(file.read_text(encoding="utf-8"))
                self.client.log_text(self.id, text, f".hydra/{file.name}")
            model = self._log_model(outputs.model) if outputs.model else None
            self._log(numbers_in(outputs.metrics or {}), model)
            reached = status
        finally:
            self.client.set_terminated(self.id, reached, int(1000 * (outputs.ended or time.time())))
        where, tracking = f"run {self.id}", self.entry.tracking
        if not model:
            return [("mlflow", where)]
        if tracking.register:
            where += f", registered as {self._register(tracking.register, model)}"
        uri = shlex.quote(without_password(tracking.mlflow_uri()))
        settings = f"MLFLOW_DISABLE_TELEMETRY=true MLFLOW_TRACKING_URI={uri}"
        command = f"mlflow models serve -m runs:/{self.id}/model --env-manager local"
        return [("mlflow", where), ("serve", f"{settings} {command}")]

    def _log_model(self, file: Path) -> str:
        from mlflow.entities import LoggedModelOutput
        from mlflow.models import Model
        from mlflow.pyfunc import save_model

        from spkframe.pyfunc import signature

        tags, params = as_texts(self._source), as_texts(self.entry.settings)
        logged = self.client.create_logged_model(self.experiment, "model", self.id, tags, params)
        with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
            folder, private = Path(scratch, "model"), Path(shutil.copy(file, scratch))
            make_private(private)  # MLflow's copies keep the permissions
            save_model(
                str(folder),
                loader_module="spkframe.pyfunc",
                data_path=str(private),
                pip_requirements=[*map(requirement, self.entry.origin["versions"])],
                signature=signature(),
                mlflow_model=Model(run_id=self.id, model_id=logged.model_id),
            )
            make_private(folder / "data" / file.name)
            self.client.log_model_artifacts(logged.model_id, str(folder))
            self.client.log_artifact(self.id, str(private))
        self.client.finalize_logged_model(logged.model_id, "READY")
        self.client.log_outputs(self.id, [LoggedModelOutput(logged.model_id, 0)])
        return logged.model_id

    def _register(self, name: str, model: str) -> str:
        from mlflow.exceptions import MlflowException

        with suppress(MlflowException):  # it exists
            self.client.create_registered_model(name)
        source = self.client.get_logged_model(model).artifact_location
        added = self.client.create_model_version(name, source, self.id, model_id=model)
        return f"models:/{name}/{added.version}"


_open: dict[str, LoggedRun] = {}
_unusable: set[str] = set()
"""The URIs of stores in which a run could not be made."""
_has_warned = False


def begin(entry: Entry) -> bool:
    """Make the run, unless it is open. Returns whether it is."""
    if entry.key not in _open and entry.tracking.uri not in _unusable:
        try:
            _open[entry.key] = LoggedRun(entry)
        except Exception as error:
            _unusable.add(entry.tracking.uri)
            _warn(error)
    return entry.key in _open


def follow(entry: Entry, curves: Sequence[tuple[str, int, History]]) -> None:
    """Show a run that is training. What fails now is tried again at its end."""
    if entry.tracking.uri not in _unusable:
        with suppress(Exception):
            if entry.key not in _open:
                _open[entry.key] = LoggedRun(entry)
            for curve in curves:
                _open[entry.key].add_curves(*curve)


def end(entry: Entry, status: str, outputs: Outputs) -> list[tuple[str, str]]:
    """Log what the run left. Returns labelled lines that say where, for the terminal."""
    try:
        return _open.pop(entry.key).end(status, outputs) if begin(entry) else []
    except Exception as error:
        _warn(error)
        return []


@atexit.register
def _end_orphans() -> None:
    """Runs that are still open were those of a process that died."""
    for run in _open.values():
        with suppress(Exception):
            run.end("KILLED", Outputs())


def _warn(error: Exception) -> None:
    global _has_warned
    if not _has_warned:
        _has_warned = True
        logging.getLogger("spkframe").warning(
            "Not logged to MLflow (%s). The run's own files are not affected; check tracking.uri.",
            printable(without_password(str(error)).partition("\n")[0][:200]),
        )
