"""The calls to MLflow. They are made in the side process, and no failure of theirs is the run's."""

import atexit
import getpass
import json
import logging
import re
import shlex
import shutil
import tempfile
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from importlib.metadata import distribution
from pathlib import Path
from typing import Any, NamedTuple

from spkframe.base.files import make_private
from spkframe.base.text import printable
from spkframe.runs import store
from spkframe.runs.provenance import Dataset, without_password
from spkframe.runs.tracking import Tracking

LONGEST_VALUE, LONGEST_KEY = 6000, 250
KIND = {"mlflow.experimentKind": "custom_model_development"}
KEY_TAG = "spkframe.key"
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
                artifacts = file and file.with_name(store.ARTIFACTS).as_uri()
                self.client.create_experiment(name, artifacts, KIND)
        experiment = self.client.get_experiment_by_name(name)
        if experiment.lifecycle_stage == "deleted":
            raise ValueError(f"the experiment {name} is deleted; set tracking.experiment")
        return experiment.experiment_id

    def _find(self, key: str) -> Any:
        runs = self.client.search_runs([self.experiment], f"tags.`{KEY_TAG}` = '{key}'")
        return runs[0].info if runs else None

    def _create(self) -> str:
        from mlflow.entities import Param

        entry, start = self.entry, int(1000 * self.entry.began)
        run = self.client.create_run(self.experiment, start, self._tags(), entry.name[:LONGEST_KEY])
        params = [Param(*pair) for pair in _texts(entry.settings).items()]
        self.client.log_batch(run.info.run_id, params=params)
        self.client.log_inputs(run.info.run_id, [*map(_input, entry.datasets)])
        return run.info.run_id

    def _tags(self) -> dict[str, str]:
        entry, origin = self.entry, self.entry.origin
        parent = entry.parent and self._find(entry.parent)
        tags = {
            **entry.tracking.tags,
            **{f"version.{package}": number for package, number in origin["versions"].items()},
            KEY_TAG: entry.key,
            "spkframe.command": origin["command"],
            "spkframe.commit": origin["spkframe_commit"],
            "mlflow.source.name": "spkframe",
            "mlflow.source.type": "LOCAL",
            "mlflow.source.git.commit": origin["git_commit"],
            "mlflow.parentRunId": parent and parent.run_id,
        }
        with suppress(KeyError, OSError):  # a container's user may have no name
            tags["mlflow.user"] = getpass.getuser()
        return _texts({key: value for key, value in tags.items() if value is not None})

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
        metrics = [Metric(_key(key), value, now, step, model) for key, value, step in points]
        self.client.log_batch(self.id, metrics)

    def end(self, status: str, outputs: Outputs) -> str | None:
        """Returns the URI of the logged model, if there is one."""
        if self.is_done:
            return None
        reached = "FAILED"
        try:
            self.add_curves(SAVED_FIT, 0, outputs.history)
            for file in filter(Path.exists, outputs.files):
                self.client.log_artifact(self.id, str(file))
            for file in outputs.config.glob("*.yaml") if outputs.config else ():
                text = without_password(file.read_text(encoding="utf-8"))
                self.client.log_text(self.id, text, f".hydra/{file.name}")
            model = outputs.model and self._log_model(outputs.model)
            self._log(_numbers(outputs.metrics or {}), model)
            reached = status
        finally:
            self.client.set_terminated(self.id, reached)
        if model and (name := self.entry.tracking.register):
            return self._register(name, model)
        return model and f"models:/{model}"

    def _log_model(self, file: Path) -> str:
        from mlflow.entities import LoggedModelOutput
        from mlflow.models import Model
        from mlflow.pyfunc import save_model

        from spkframe.pyfunc import signature

        params = _texts(self.entry.settings)
        logged = self.client.create_logged_model(self.experiment, "model", self.id, params=params)
        with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
            folder, private = Path(scratch, "model"), Path(shutil.copy(file, scratch))
            make_private(private)  # MLflow's copies keep the permissions
            save_model(
                str(folder),
                loader_module="spkframe.pyfunc",
                data_path=str(private),
                pip_requirements=[*map(_requirement, self.entry.origin["versions"])],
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
    if not begin(entry):
        return []
    run = _open.pop(entry.key)
    try:
        model = run.end(status, outputs)
    except Exception as error:
        _warn(error)
        return []
    lines = [("mlflow", f"run {run.id}")]
    if model:
        uri = shlex.quote(without_password(entry.tracking.mlflow_uri()))
        command = f"mlflow models serve -m {shlex.quote(model)} --env-manager local"
        lines += [("serve", f"MLFLOW_DISABLE_TELEMETRY=true MLFLOW_TRACKING_URI={uri} {command}")]
    return lines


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


def _key(name: str) -> str:
    return re.sub(r"[^\w./ -]", "_", str(name))[:LONGEST_KEY]


def _texts(values: dict[str, Any]) -> dict[str, str]:
    return {_key(key): printable(str(value))[:LONGEST_VALUE] for key, value in values.items()}


def _input(dataset: Dataset) -> Any:
    from mlflow import entities

    described = entities.Dataset(
        name=printable("/".join(Path(dataset.source).parts[-2:])),
        digest=dataset.digest,
        source_type="http" if "://" in dataset.source else "local",
        source=json.dumps({"url" if "://" in dataset.source else "uri": dataset.source}),
        profile=json.dumps({"num_rows": dataset.utterances, "speakers": dataset.speakers}),
    )
    context = entities.InputTag("mlflow.data.context", dataset.role)
    return entities.DatasetInput(described, [context])


def _numbers(figures: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, float, int]]:
    """The name, value and step of each number in the content of metrics.json."""
    for key, value in figures.items():
        match value:
            case dict() if key != "tests" or len(value) > 1:
                yield from _numbers(value, f"{prefix}{key}/")
            case [low, high] if key.endswith("_interval"):
                yield from _numbers({f"{key}_low": low, f"{key}_high": high}, prefix)
            case list():
                yield from _numbers({f"{key}/{n}": each for n, each in enumerate(value, 1)}, prefix)
            case int() | float():
                yield prefix + key, float(value), 0


def _requirement(package: str) -> str:
    """By where it was installed from, if not an index: the name there may be a stranger's."""
    installed = distribution(package)
    match json.loads(installed.read_text("direct_url.json") or "null"):
        case {"url": url, "vcs_info": {"vcs": system, "commit_id": commit}}:
            return f"{package} @ {system}+{url}@{commit}"
        case {"url": url}:
            return f"{package} @ {url}"
    return f"{package}=={installed.version}"
