"""A run's files. Whatever kind of run it is, they are written by `write_results`."""

import csv
import json
import logging
import shutil
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spkframe.base.errors import remedy_for
from spkframe.base.files import replacing
from spkframe.base.text import printable
from spkframe.recognition.recogniser import Recogniser
from spkframe.runs import charts, side
from spkframe.runs.provenance import RECORD, file_digest
from spkframe.runs.report import Page
from spkframe.scoring.metrics import Tradeoff

MODEL, METRICS, HISTORY, REPORT = "model.spk", "metrics.json", "history.json", "report.html"
PREDICTIONS, SCORES, DET = "predictions.csv", "scores.npz", "det.npz"
MANIFEST = ".written.json"
"""The names of the files that the run wrote, and the digest of its model."""
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
log = logging.getLogger("spkframe")


class Result(NamedTuple):
    """What a run has to say once its files are written."""

    metrics: dict[str, Any]
    history: Sequence[dict[str, float]]
    summary: str
    """Its lines in the terminal."""
    headline: str
    """Its main figure, for its one line in a sweep."""
    objective: float
    """What a sweeper maximises."""


class Detection(NamedTuple):
    """What a sweep needs to compare runs' errors of detection."""

    tradeoff: Tradeoff
    resampled_eers: np.ndarray | Sequence[float] = ()
    """The EER under each resampling of speakers. Runs on one list must draw the same ones."""


def write_results(
    folder: Path,
    metrics: dict[str, Any],
    page: Page,
    files: Mapping[str, Callable[[Path], object]] | None = None,
    recogniser: Recogniser | None = None,
    history: Sequence[dict[str, float]] | None = None,
    det: Detection | None = None,
) -> None:
    """`files` maps each further file's name to a function that writes it to the given path.

    metrics.json is there only while the other files are whole and of the same run. The report
    follows it, from the side process if there is one.
    """
    writers = dict(files or {})
    if history is not None:
        writers[HISTORY] = lambda path: path.write_text(json.dumps(history))
    if det:
        miss, eers = charts.misses(det.tradeoff), det.resampled_eers
        writers[DET] = lambda path: write_arrays(path, miss=miss, resampled_eers=eers)
    folder.mkdir(parents=True, exist_ok=True)
    if recogniser:
        with replacing(folder / MODEL, private=True) as draft:
            recogniser.save(draft)
            digest = file_digest(draft)
            make_way(folder)
    else:
        digest = _manifest(folder).get("model")
        _clear(folder)
    names = [*writers, REPORT, METRICS]
    write_text(folder / MANIFEST, json.dumps({"files": names, "model": digest}))
    for name, write in writers.items():
        with replacing(folder / name, durable=False) as draft:
            write(draft)
    write_text(folder / METRICS, json.dumps(metrics, indent=2) + "\n")
    side.send(_write_report, folder.absolute() / REPORT, page)


def _write_report(path: Path, page: Page) -> None:
    try:
        write_text(path, page.render())
    except OSError as error:
        log.warning("There is no %s: %s", printable(str(path)), remedy_for(error))


def _manifest(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return read_json(folder / MANIFEST)
    return {}


def written(folder: Path) -> list[str]:
    """The names of the files, besides the model, that the last run in a folder wrote."""
    return [Path(name).name for name in _manifest(folder).get("files", [])]


def is_edited(folder: Path) -> bool:
    """Whether the folder has a model that is not the one that its last run wrote."""
    return file_digest(folder / MODEL) not in (None, _manifest(folder).get("model"))


def make_way(folder: Path) -> None:
    """Clear an earlier run's results. An edited model is kept: its speakers may be nowhere else."""
    if is_edited(folder):
        model = folder / MODEL
        date = time.strftime("%Y-%m-%d_%H-%M-%S", time.localtime(model.stat().st_mtime))
        kept = folder / f"model.{date}.{str(file_digest(model))[:8]}.spk"
        with replacing(kept, private=True) as draft:
            shutil.copyfile(model, draft)
        log.warning("The model here is not its run's own; it is kept as %s.", printable(str(kept)))
    _clear(folder)


def _clear(folder: Path) -> None:
    for name in (METRICS, RECORD, REPORT, *written(folder)):
        (folder / name).unlink(missing_ok=True)


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def write_text(path: Path, text: str) -> None:
    with replacing(path, durable=False) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_arrays(path: Path, **arrays: Any) -> None:
    with path.open("wb") as file:  # given a path, NumPy would add a suffix
        np.savez(file, **arrays)


def write_table(path: Path, rows: Sequence[dict[str, Any]], columns: Iterable[str] = ()) -> None:
    """A CSV file. Text that a spreadsheet would run as a formula gets an apostrophe before it."""

    def inert(cells: Iterable[Any]) -> list[Any]:
        return [
            f"'{c}" if isinstance(c, str) and c.startswith(FORMULA_STARTS) else c for c in cells
        ]

    header = list(dict.fromkeys([*columns, *(key for row in rows for key in row)]))
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        csv.writer(file).writerows(map(inert, [header, *(map(row.get, header) for row in rows)]))


def labelled(lines: Iterable[tuple[str, str]]) -> str:
    """Labelled sentences, as lines for the terminal."""
    return "\n".join(printable(f"{label:<10} {text}") for label, text in lines)
