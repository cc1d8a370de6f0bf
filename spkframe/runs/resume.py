"""Finding a job's results in the folder of a sweep that ran before."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from spkframe.base.files import private_folder, replacing
from spkframe.runs import results
from spkframe.runs.provenance import RECORD

SHELF = ".finished"
"""In a sweep's folder: links to the files of its finished jobs, in a folder for each key."""


def shelve(sweep: Path, jobs: list[Path]) -> None:
    """Keep these jobs' files: a sweep that has grown numbers its jobs anew, and overwrites some."""
    for job in jobs:
        if (record := _record(job)) and record["key"] and not results.is_edited(job):
            with suppress(OSError):  # without links, a job is found only where it ran
                kept = private_folder(private_folder(sweep / SHELF) / Path(record["key"]).name)
                for name in _files(job):
                    os.link(job / name, kept / name)


def clear_shelf(sweep: Path) -> None:
    shutil.rmtree(sweep / SHELF, ignore_errors=True)


def finished(sweep: Path, job: Path, key: str) -> dict[str, Any] | None:
    """The record of the job with this key, whose files are now in `job`; None if none ran."""
    if (record := _record(job)) and record["key"] == key:
        return record
    if record := _record(kept := sweep / SHELF / key):
        results.make_way(job)
        for name in _files(kept):
            with replacing(job / name, private=name == results.MODEL) as draft:
                shutil.copyfile(kept / name, draft)
    return record


def _files(folder: Path) -> list[str]:
    """Those of a finished job, in an order in which they can be written."""
    return [results.MODEL, results.MANIFEST, *results.written(folder), RECORD]


def _record(folder: Path) -> dict[str, Any] | None:
    """That of the job in a folder, if all its files are there."""
    with suppress(OSError, ValueError):
        if all((folder / name).is_file() for name in _files(folder)):
            return results.read_json(folder / RECORD)
    return None
