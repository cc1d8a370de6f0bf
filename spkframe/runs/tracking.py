"""The `tracking` group: where runs are logged, and the dashboard that shows them."""

import os
import re
import sqlite3
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, unquote, urlsplit

from spkframe.base.errors import require
from spkframe.runs import store
from spkframe.runs.provenance import without_password

SQLITE = "sqlite:///"
SCHEMES = ("http", "https", "databricks", "postgresql", "mysql", "mssql")
"""Those of MLflow's own stores that are not files."""
PAGE = "#/experiments?workflowType=machine_learning"
"""It keeps the dashboard on runs, and off its pages for language models."""


@dataclass
class Tracking:
    enabled: bool = True
    uri: str = f"{SQLITE}mlflow.db"
    experiment: str = "spkframe"
    name: str | None = None
    """Of the run or sweep; by default it is made of the settings that were given."""
    tags: dict[str, Any] = field(default_factory=dict)
    register: str | None = None
    """The registered model of which the run's model becomes a version."""

    @property
    def file(self) -> Path | None:
        """That of an SQLite store."""
        if self.uri.startswith(SQLITE):
            path = self.uri.removeprefix(SQLITE).removesuffix(self._options)
            return Path(unquote(path, errors="surrogateescape"))
        return Path(self.uri) if self.uri.endswith(".db") and not self._scheme else None

    @property
    def _options(self) -> str:
        """The end of an SQLite URI, as in `?timeout=30`."""
        found = re.search(r"\?\w+=[^/]*$", self.uri)
        return found[0] if found and self.uri.startswith(SQLITE) else ""

    @property
    def _scheme(self) -> str:
        found = re.match(r"([a-z][\w.-]+)(\+\w+)?(:|$)", self.uri)
        return found[1] if found and not found[0].endswith(".db") else ""

    def checked(self, working_folder: Path) -> Self:
        """With its file's path absolute. Refuses what cannot work, while no time is lost."""
        if not self.enabled:
            return self
        require(self.experiment.strip(), "tracking.experiment is empty; give it a name")
        require(
            self.register is None or re.fullmatch(r"[^/:%]+", self.register),
            "tracking.register must be a name without /, : or %",
        )
        if self.file is None:
            require(
                self._names_a_server(),
                f"tracking.uri={without_password(self.uri)} is no store that MLflow can use; give "
                f"a file as {SQLITE}mlflow.db, or a server as http://HOST:PORT",
            )
            return self
        file = working_folder / os.path.expanduser(self.file)  # noqa: PTH111 (never raises)
        require(
            self.file.name != ":memory:" and not os.path.isdir(file),  # noqa: PTH112
            f"tracking.uri={self.uri} names no file; give one, as in {SQLITE}mlflow.db",
        )
        return replace(self, uri=SQLITE + quote(os.fsencode(file)) + self._options)

    def _names_a_server(self) -> bool:
        if self._scheme in ("http", "https"):
            with suppress(ValueError):
                return bool(urlsplit(self.uri).hostname) and urlsplit(self.uri).port != 0
            return False
        added = entry_points(group="mlflow.tracking_store").names - {"file", "sqlite"}
        return self.uri == "databricks" or (":" in self.uri and self._scheme in {*SCHEMES, *added})

    def mlflow_uri(self) -> str:
        return store.uri_of(self.file) + self._options if self.file else self.uri

    def serve_dashboard(self, port: int) -> int:
        """Serve the dashboard on loopback until it is stopped; returns its exit status."""
        if self.file:
            require(
                self.file.exists(), f"there is no {self.file}; train a model here, or give --uri"
            )
            with suppress(sqlite3.Error):  # one that is read-only can still be looked at
                store.relocate(self.file)
        command = [sys.executable, "-m", "mlflow", "ui", "--backend-store-uri", self.mlflow_uri()]
        command += ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
        # With Docker on the path, MLflow would contact it.
        environment = {**store.ENVIRONMENT, **os.environ, "PATH": str(Path(sys.executable).parent)}
        environment.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
        print(f"The dashboard will be at http://127.0.0.1:{port}/{PAGE}", flush=True)
        with subprocess.Popen(command, env=environment) as server:
            try:
                return server.wait()
            except KeyboardInterrupt:
                server.terminate()
                server.wait()
                return 0
