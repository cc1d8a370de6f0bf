"""The table that compares a sweep's jobs, with seeds averaged."""

import csv
from collections import Counter
from collections.abc import Hashable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spkframe.base.text import printable
from spkframe.runs import results
from spkframe.scoring.metrics import RESAMPLES, accuracy_interval

Label = tuple[tuple[str, str], ...]
"""The keys that vary between rows, and one row's values."""
Row = dict[str, Any]
FORMATS = {
    "eer": ("EER", "{:.1%}"),
    "min_dcf": ("minDCF", "{:.3f}"),
    "act_dcf": ("actDCF", "{:.3f}"),
    "cllr": ("Cllr", "{:.3f}"),
    "min_cllr": ("minCllr", "{:.3f}"),
    "train_accuracy": ("train", "{:.1%}"),
    "log_likelihood": ("log L", "{:.4f}"),
    "iterations": ("iterations", "{:.1f}"),
    "train_seconds": ("seconds", "{:.2f}"),
    "parameters": ("parameters", "{:,.0f}"),
}
"""The heading and the format of each figure that is averaged over seeds and shown."""


class Job(NamedTuple):
    folder: Path
    overrides: dict[str, str]
    number: int
    refusal: str | None

    def read(self, name: str) -> Any:
        return results.read_json(self.folder / name)

    def predictions(self) -> list[dict[str, str]]:
        with (self.folder / results.PREDICTIONS).open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def detection(self, name: str) -> np.ndarray:
        with np.load(self.folder / results.DET) as arrays:
            return arrays[name]


class Resampled(NamedTuple):
    """A row's main figure, and what it is under each resampling of the speakers."""

    speakers: Hashable
    """Rows for which this is equal had the same resamplings, and can be compared in pairs."""
    value: float
    values: np.ndarray
    sign: int = 1
    """-1 if lower is better."""

    def less(self, other: "Resampled") -> tuple[float, float, float]:
        """The difference, and its 95% interval."""
        low, high = np.nanquantile(self.values - other.values, [0.025, 0.975])
        return self.value - other.value, float(low), float(high)


def grouped(jobs: list[Job]) -> dict[Label, list[Job]]:
    """The finished jobs, by the settings that vary besides the seed."""
    keys = dict.fromkeys(key for job in jobs for key in job.overrides if key != "seed")
    varied = [key for key in keys if len({job.overrides.get(key) for job in jobs}) > 1]
    groups: dict[Label, list[Job]] = {}
    for job in (job for job in jobs if not job.refusal):
        label = tuple((key, job.overrides.get(key, "")) for key in varied)
        groups.setdefault(label, []).append(job)
    return groups


def rows_of(groups: dict[Label, list[Job]]) -> list[Row]:
    """A row for each group, with its difference from the best that had the same speakers."""
    pairs = [_row(dict(label), jobs) for label, jobs in groups.items()]
    for row, own in pairs:
        rivals = [other for _, other in pairs if own and other and other.speakers == own.speakers]
        if own and len(rivals) > 1:
            best = max(rivals, key=lambda each: each.sign * each.value)
            keys = ("difference", "difference_low", "difference_high")
            row |= {"best": own is best, **dict(zip(keys, own.less(best), strict=True))}
    return [row for row, _ in pairs]


def _row(label: dict[str, str], jobs: list[Job]) -> tuple[Row, Resampled | None]:
    figures = [job.read(results.METRICS) for job in jobs]
    figures = [each | each.get("verification", {}) for each in figures]
    row: Row = {**label, "seeds": len(jobs), "synthetic": figures[0]["synthetic"]}

    def mean(key: str) -> Any:
        values = [each.get(key) for each in figures]
        is_known = None not in values and len(set(map(np.shape, values))) == 1
        return np.mean(values, 0).tolist() if is_known else None

    resampled = None
    if "tests" in figures[0]:
        trials = [trial for job in jobs for trial in job.predictions()]
        row |= _accuracies(figures, trials)
        row |= {f"fold_{n}": each for n, each in enumerate(mean("fold_accuracy") or [], 1)}
        resampled = None if row["accuracy"] is None else resampled_accuracy(trials)
    row |= {key: mean(key) for key in (*FORMATS, "iteration_seconds") if key in figures[0]}
    if interval := mean("eer_interval"):
        row["eer_low"], row["eer_high"] = interval
        eers = np.mean([job.detection("resampled_eers") for job in jobs], 0)
        listed = [figures[0].get(key) for key in ("trials", "targets", "speakers")]
        resampled = Resampled(tuple(listed), row["eer"], eers, -1) if len(eers) else None
    if withheld := {k: why for each in figures for k, why in each.get("withheld", {}).items()}:
        row["withheld"] = withheld.get("accuracy") or next(iter(withheld.values()))
    return row, resampled


def _accuracies(figures: list[dict[str, Any]], trials: list[dict[str, str]]) -> Row:
    row: Row = {}
    for index, test in enumerate(figures[0]["tests"]):
        key = f"{test}_accuracy" if index else "accuracy"
        row |= dict.fromkeys([key, f"{key}_low", f"{key}_high"])
        if all(each["tests"].get(test, {}).get("accuracy") is not None for each in figures):
            right, speakers = _answers(trials, test)
            low, high = accuracy_interval(right, speakers, len(figures))
            row |= {key: float(right.mean()), f"{key}_low": low, f"{key}_high": high}
    return row


def _answers(trials: list[dict[str, str]], test: str) -> tuple[np.ndarray, np.ndarray]:
    """Whether each trial of a test was right, and who spoke it."""
    own = [trial for trial in trials if trial["test"] == test]
    return np.array([t["correct"] == "1" for t in own]), np.array([t["speaker"] for t in own])


def resampled_accuracy(trials: list[dict[str, str]]) -> Resampled:
    """Of the first test, from the rows of any number of predictions.csv."""
    right, spoke = _answers(trials, trials[0]["test"])
    names, speakers = np.unique(spoke, return_inverse=True)
    hits, counts = np.bincount(speakers, right), np.bincount(speakers)
    drawn = np.random.default_rng(0).integers(len(names), size=(RESAMPLES, len(names)))
    return Resampled(tuple(names), float(right.mean()), hits[drawn].sum(1) / counts[drawn].sum(1))


def with_intervals(rows: list[Row]) -> list[str]:
    """The main figures: the accuracy of each test, or a trial list's EER."""
    keys = dict.fromkeys(key for row in rows for key in row if row[key] is not None)
    return [key for key in keys if f"{key}_low" in keys and key != "difference"]


def table(rows: list[Row], varied: list[str]) -> str:
    """For the terminal. A column that no row has is left out."""
    main = with_intervals(rows)
    columns = {key: [row[key] for row in rows] for key in varied}
    columns["seeds"] = [str(row["seeds"]) for row in rows]
    for index, key in enumerate(main):
        columns[f"{FORMATS.get(key, [key])[0]} (95%)"] = [_interval(row, key) for row in rows]
        if not index:
            columns["from best (95%)"] = [*map(_difference, rows)]
    for key, (title, form) in FORMATS.items():
        if key not in main and (key != "min_dcf" or "eer" in main):
            columns[title] = ["" if row.get(key) is None else form.format(row[key]) for row in rows]
    columns["folds"] = [
        " ".join(f"{100 * row[key]:.1f}" for key in row if key.startswith("fold_")) for row in rows
    ]
    shown = [[title, *map(printable, cells)] for title, cells in columns.items() if any(cells)]
    aligned = [[cell.rjust(max(map(len, column))) for cell in column] for column in shown]
    lines = ["  ".join(cells) for cells in zip(*aligned, strict=True)]
    if (bests := Counter(row.get("best") for row in rows)[True]) > 0:
        among = " of the rows with the same speakers" * (bests > 1)
        lines.append(f"Differences from the best{among} are in points, paired by speaker.")
    reasons = dict.fromkeys(row["withheld"] for row in rows if "withheld" in row)
    lines += [f"Figures are left out: {reason}." for reason in reasons]
    if any(row["synthetic"] for row in rows):
        lines.append("These voices are synthetic: a demonstration, not a measure of accuracy.")
    return "\n".join(lines)


def _interval(row: Row, key: str) -> str:
    if row.get(f"{key}_low") is None:
        return ""
    return f"{row[key]:.1%} ({100 * row[f'{key}_low']:.1f} to {100 * row[f'{key}_high']:.1f})"


def _difference(row: Row) -> str:
    if "best" not in row or row["best"]:
        return "best" * ("best" in row)
    points = (100 * row[f"difference{end}"] for end in ("", "_low", "_high"))
    return "{:+.1f} ({:+.1f} to {:+.1f})".format(*points)
