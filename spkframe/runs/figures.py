"""A sweep's figures, each as PNG and as PDF."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from spkframe.base.files import replacing
from spkframe.base.text import printable
from spkframe.mixtures.mixture import Mixture
from spkframe.runs import charts, results
from spkframe.runs.comparison import FORMATS, Job, Row, with_intervals

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FILES = [
    f"{name}.{kind}" for name in ("comparison", "det", "convergence") for kind in ("png", "pdf")
]
MOST_CURVES = 10
"""Rows whose convergence is drawn."""
MOST_DET_CURVES = 20
"""Past this, only the rows with the lowest EER are drawn."""


def draw(folder: Path, rows: list[Row], varied: list[str], groups: list[list[Job]]) -> None:
    """`groups` has the jobs of each row."""
    labels = [
        printable(", ".join(f"{key}={row[key]}" for key in varied)) or "all seeds" for row in rows
    ]
    with charts.styled():
        drawn = {
            "comparison": _comparison(rows, labels),
            "det": _det(rows, labels, groups),
            "convergence": _convergence(labels, groups),
        }
        boxes = {name: each.get_tightbbox().padded(0.1) for name, each in drawn.items() if each}
        for path in (folder / name for name in FILES):
            path.unlink(missing_ok=True)
            if figure := drawn[path.stem]:
                with replacing(path, durable=False) as draft:
                    box = boxes[path.stem]
                    figure.savefig(draft, format=path.suffix[1:], dpi=130, bbox_inches=box)


def _figure(width: float, height: float) -> Figure:
    from matplotlib.figure import Figure

    return Figure((width, height))


def _comparison(rows: list[Row], labels: list[str]) -> Figure | None:
    if not (keys := with_intervals(rows)):
        return None
    is_paired = any("best" in row for row in rows)
    figure = _figure(5 + 4 * is_paired, 1 + 0.35 * len(rows))
    axes, *paired = figure.subplots(1, 1 + is_paired, sharey=True, squeeze=False)[0]

    def percents(key: str) -> dict[str, np.ndarray]:
        value, low, high = (
            100 * np.array([row.get(key + end) for row in rows], float)
            for end in ("", "_low", "_high")
        )
        return {"x": value, "xerr": np.abs([value - low, high - value])}

    places = np.arange(len(rows))
    for index, key in enumerate(keys):
        shift = 0.6 * (index - (len(keys) - 1) / 2) / len(keys)
        axes.errorbar(y=places + shift, **percents(key), fmt="o", markersize=4, label=key)
    axes.set_yticks(places, labels)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    name = FORMATS.get(keys[0], keys)[0] + " on synthetic voices" * rows[0]["synthetic"]
    axes.set_xlabel(f"{name}, %, with its 95% interval over speakers")
    if len(keys) > 1:
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4)
    for beside in paired:
        beside.axvline(0, color="grey", linewidth=0.8)
        beside.errorbar(y=places, **percents("difference"), fmt="o", markersize=4)
        beside.set_xlabel("points from the best, paired by speaker")
    return figure


def _det(rows: list[Row], labels: list[str], groups: list[list[Job]]) -> Figure | None:
    curves = [
        (label, np.mean([job.detection("miss") for job in jobs], 0), row["eer"])
        for row, label, jobs in zip(rows, labels, groups, strict=True)
        if row.get("eer") is not None
    ]
    if not curves:
        return None
    figure = _figure(5, 5)
    charts.draw_det(sorted(curves, key=lambda curve: curve[2])[:MOST_DET_CURVES], figure.subplots())
    return figure


def _convergence(labels: list[str], groups: list[list[Job]]) -> Figure | None:
    """The objective and the mixtures' gains, by iteration and by time."""
    if len(groups) > MOST_CURVES:
        return None
    histories = [jobs[0].read(results.HISTORY)[1:] for jobs in groups]
    recorded = {key for history in histories for record in history for key in record}
    gains = {key: each.title for key, each in Mixture.diagnostics.items() if each.logarithmic}
    titles = {"objective": "Objective per frame (first seed)", **gains}
    if not (keys := [key for key in titles if key in recorded]):
        return None
    figure = _figure(10, 3.5 * len(keys))
    grid = figure.subplots(len(keys), 2, sharex="col", sharey="row", squeeze=False)
    for (by_iteration, by_time), key in zip(grid, keys, strict=True):
        for history, label in zip(histories, labels, strict=True):
            values = [record.get(key, np.nan) for record in history]
            by_iteration.plot(range(1, len(history) + 1), values)
            by_time.plot([record["seconds"] for record in history], values, label=label)
        by_iteration.set_ylabel(titles[key])
        if key in gains and by_iteration.dataLim.y1 > 0:
            charts.log_scale(by_iteration)
    grid[-1, 0].set_xlabel("iteration")
    grid[-1, 0].locator_params("x", integer=True, steps=charts.ROUND)
    grid[-1, 1].set_xlabel("seconds")
    grid[0, 1].legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure
