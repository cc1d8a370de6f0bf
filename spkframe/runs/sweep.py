"""The end of a sweep: one table that compares its runs, with seeds averaged."""

import csv
import json
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spkframe.base.errors import listed, require
from spkframe.runs import results
from spkframe.runs.tracking import Tracking
from spkframe.scoring.metrics import accuracy_interval

MARK, MEMBERSHIP = "sweep.json", "job.json"
AVERAGED = (
    "train_accuracy",
    "eer",
    "log_likelihood",
    "iterations",
    "iteration_seconds",
    "train_seconds",
    "parameters",
)
COLUMNS = {
    "train_accuracy": ("train", "{:.1%}"),
    "log_likelihood": ("log L", "{:.4f}"),
    "iterations": ("iterations", "{:.1f}"),
    "train_seconds": ("seconds", "{:.2f}"),
    "parameters": ("parameters", "{:,.0f}"),
}


class Job(NamedTuple):
    folder: Path
    overrides: dict[str, str]
    number: int
    refusal: str | None

    def read(self, name: str) -> Any:
        return json.loads((self.folder / name).read_text(encoding="utf-8"))

    def predictions(self) -> list[dict[str, str]]:
        with (self.folder / results.PREDICTIONS).open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))


@dataclass(frozen=True)
class Sweep:
    """Jobs find their sweep through a file in its folder, whichever machine they run on."""

    folder: Path
    token: str
    """Tells its jobs from those that an earlier sweep left in the same folder."""
    run: str | None

    @classmethod
    def begin(
        cls, folder: Path, tracking: Tracking, name: str, settings: dict[str, Any]
    ) -> "Sweep":
        folder.mkdir(parents=True, exist_ok=True)
        mark = {"token": secrets.token_hex(8), "run": tracking.begin(name, settings)}
        results.write_text(folder / MARK, json.dumps(mark))
        return cls.at(folder)

    @classmethod
    def at(cls, folder: Path) -> "Sweep":
        return cls(folder, **json.loads((folder / MARK).read_text()))

    def join(self, job: Job) -> None:
        results.write_text(job.folder / MEMBERSHIP, json.dumps([self.token, *job[1:]]))

    def jobs(self) -> list[Job]:
        jobs = []
        for path in self.folder.rglob(MEMBERSHIP):
            token, *record = json.loads(path.read_text())
            if token == self.token:
                jobs.append(Job(path.parent, *record))
        return sorted(jobs, key=lambda job: job.number)

    def end(self, tracking: Tracking, status: str) -> None:
        """Raises, once the rest are compared, if jobs were refused."""
        files, refused = [], dict[str, list[str]]()
        for job in self.jobs():
            if job.refusal:
                refused.setdefault(job.refusal, []).append(str(job.number))
        try:
            if groups := self.groups():
                from spkframe.runs.figures import draw

                rows = [_row(dict(label), jobs) for label, jobs in groups.items()]
                varied = list(dict.fromkeys(key for label in groups for key, _ in label))
                results.write_table(self.folder / "comparison.csv", rows)
                print(f"\n{_table(rows, varied)}\n\nfiles: {self.folder}", flush=True)
                histories = [jobs[0].read(results.HISTORY) for jobs in groups.values()]
                files = [
                    self.folder / "comparison.csv",
                    *draw(self.folder, rows, varied, histories),
                ]
        finally:
            tracking.end(self.run, "FAILED" if refused else status, files=files)
        causes = (f"job {listed(numbers)}: {cause}" for cause, numbers in refused.items())
        require(not refused, "\n".join(causes))

    def groups(self) -> dict[tuple, list[Job]]:
        """The finished jobs, by the settings that vary besides the seed."""
        jobs = self.jobs()
        keys = dict.fromkeys(key for job in jobs for key in job.overrides if key != "seed")
        varied = [key for key in keys if len({job.overrides.get(key) for job in jobs}) > 1]
        groups: dict[tuple, list[Job]] = {}
        for job in (job for job in jobs if not job.refusal):
            groups.setdefault(
                tuple((key, job.overrides.get(key, "")) for key in varied), []
            ).append(job)
        return groups


def _row(label: dict[str, str], jobs: list[Job]) -> dict[str, Any]:
    figures = [job.read(results.METRICS) for job in jobs]
    trials = [trial for job in jobs for trial in job.predictions()]
    row: dict[str, Any] = {**label, "seeds": len(jobs), "synthetic": figures[0]["synthetic"]}
    for index, test in enumerate(figures[0]["tests"]):
        own = [trial for trial in trials if trial["test"] == test]
        right, key = (
            np.array([trial["correct"] == "1" for trial in own]),
            f"{test}_accuracy" if index else "accuracy",
        )
        low, high = accuracy_interval(
            right, np.array([trial["speaker"] for trial in own]), len(jobs)
        )
        row |= {key: float(right.mean()), f"{key}_low": low, f"{key}_high": high}
    for key in AVERAGED:
        values = [each.get(key) for each in figures]
        row[key] = None if None in values else float(np.mean(values))
    return row


def accuracy_keys(rows: list[dict[str, Any]]) -> list[str]:
    return list(
        dict.fromkeys(
            key.removesuffix("_low") for row in rows for key in row if key.endswith("accuracy_low")
        )
    )


def _table(rows: list[dict[str, Any]], varied: list[str]) -> str:
    def interval(row: dict[str, Any], key: str) -> str:
        return (
            f"{row[key]:.1%} ({100 * row[key + '_low']:.1f} to {100 * row[key + '_high']:.1f})"
            if key in row
            else ""
        )

    tests = accuracy_keys(rows)
    cells = [
        [
            *varied,
            "seeds",
            *(f"{key} (95%)" for key in tests),
            *(title for title, _ in COLUMNS.values()),
        ]
    ]
    for row in rows:
        figures = [
            "" if row[key] is None else form.format(row[key]) for key, (_, form) in COLUMNS.items()
        ]
        cells.append(
            [
                *(row[key] for key in varied),
                str(row["seeds"]),
                *(interval(row, key) for key in tests),
                *figures,
            ]
        )
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.rjust, line, widths)) for line in cells]
    if any(row["synthetic"] for row in rows):
        lines.append("These voices are synthetic: a demonstration, not a measure of accuracy.")
    return "\n".join(lines)
