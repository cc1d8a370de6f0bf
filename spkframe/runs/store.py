"""MLflow's store as a local SQLite file, with the artifacts in a folder beside it."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit

from spkframe.base.errors import SpkframeError, require
from spkframe.base.files import cache_folder, locked, replacing
from spkframe.runs.provenance import file_digest

ARTIFACTS = "mlartifacts"
ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool",  # Windows cannot move or delete an open file
}
"""What MLflow runs with, unless the user has set it."""
LOCATIONS = {
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}
"""The tables, besides that of experiments, in which MLflow keeps an artifact's absolute path."""


def configure() -> None:
    """Call this before MLflow is imported."""
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)


def uri_of(store: Path) -> str:
    """The URI of a store's file, escaped as the installed SQLAlchemy will read it."""
    from sqlalchemy import URL, make_url

    uri = URL.create("sqlite", database=str(store)).render_as_string()
    require(
        make_url(uri).database == str(store),
        f"this SQLAlchemy cannot open {store}; upgrade it, or keep the store in another folder",
    )
    return uri


def create(store: Path) -> None:
    """Make the store if there is none. MLflow leaves one corrupt if it is raced or interrupted."""
    if store.exists():
        return
    store.parent.mkdir(parents=True, exist_ok=True)
    with locked(store):
        if not store.exists():
            with replacing(store) as draft:
                _write_empty(draft)


def _write_empty(path: Path) -> None:
    """MLflow takes seconds to migrate a new store to its schema, so the cache keeps one."""
    stem = f"mlflow-{version('mlflow')}"
    with suppress(SpkframeError):
        for kept in cache_folder("stores").glob(f"{stem}.*.db"):
            if kept.name == f"{stem}.{file_digest(kept)}.db":
                shutil.copyfile(kept, path)
                return
    from mlflow import MlflowClient

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        new = Path(folder, "mlflow.db")
        MlflowClient(uri_of(new)).search_experiments(max_results=1)
        with closing(sqlite3.connect(new)) as database, database:
            # The Default experiment would keep its artifacts in today's working folder.
            location = new.with_name(ARTIFACTS).as_uri()
            database.execute("UPDATE experiments SET artifact_location = ?", [location])
        shutil.copyfile(new, path)
    with suppress(SpkframeError, OSError):
        kept = cache_folder("stores") / f"{stem}.{file_digest(path)}.db"
        with replacing(kept, durable=False) as draft:
            shutil.copyfile(path, draft)


def relocate(store: Path) -> None:
    """Point a store that was moved or copied at the artifacts that lie beside it now."""
    here = store.with_name(ARTIFACTS).as_uri()
    with closing(sqlite3.connect(store, timeout=60)) as database, database:
        query = "SELECT DISTINCT artifact_location FROM experiments WHERE artifact_location GLOB ?"
        places = {place for (place,) in database.execute(query, [f"file:*/{ARTIFACTS}"])}
        for old in places - {here}:
            database.execute(
                "UPDATE experiments SET artifact_location = ? WHERE artifact_location = ?",
                [here, old],
            )
            for table, column in LOCATIONS.items():
                query = f"SELECT rowid, {column} FROM {table} WHERE instr({column}, ?) = 1"
                for row, location in database.execute(query, [f"{old}/"]).fetchall():
                    moved = here + location.removeprefix(old)
                    if _exists(moved) or not _exists(location):  # or only the store has moved
                        update = f"UPDATE {table} SET {column} = ? WHERE rowid = ?"
                        database.execute(update, [moved, row])


def _exists(uri: str) -> bool:
    from urllib.request import url2pathname

    return os.path.exists(url2pathname(urlsplit(uri).path))  # noqa: PTH110 (never raises)
