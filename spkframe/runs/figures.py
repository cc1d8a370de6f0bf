"""A sweep's figures."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from spkframe.runs.sweep import accuracy_keys

MOST_CURVES = 10


def draw(
    folder: Path, rows: list[dict[str, Any]], varied: list[str], histories: list[list[dict]]
) -> list[Path]:
    labels = [", ".join(f"{key}={row[key]}" for key in varied) or "all seeds" for row in rows]
    with (
        rc_context({"text.parse_math": False, "axes.grid": True, "grid.alpha": 0.3}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph")
        figures = {folder / "comparison.png": _accuracies(rows, labels)}
        if len(rows) <= MOST_CURVES and any("delta_q" in history[-1] for history in histories):
            figures[folder / "convergence.png"] = _convergence(histories, labels)
        for path, figure in figures.items():
            figure.savefig(path, dpi=130, bbox_inches="tight")
    return list(figures)


def _accuracies(rows: list[dict[str, Any]], labels: list[str]) -> Figure:
    figure, tests = Figure((6, 1 + 0.35 * len(rows))), accuracy_keys(rows)
    axes = figure.subplots()
    for index, key in enumerate(tests):
        value, low, high = (
            100 * np.array([row.get(key + end, np.nan) for row in rows])
            for end in ("", "_low", "_high")
        )
        places = np.arange(len(rows)) + 0.4 * (index - (len(tests) - 1) / 2) / len(tests)
        axes.errorbar(value, places, xerr=np.abs([value - low, high - value]), fmt="o", label=key)
    axes.set_yticks(range(len(rows)), labels)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    synthetic = " on synthetic voices" if rows[0]["synthetic"] else ""
    axes.set_xlabel(f"accuracy{synthetic}, %, with its 95% interval over speakers")
    if len(tests) > 1:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def _convergence(histories: list[list[dict]], labels: list[str]) -> Figure:
    figure = Figure((10, 7))
    grid = figure.subplots(2, 2, sharex="col", sharey="row")
    for history, label in zip(histories, labels, strict=True):
        for (by_epoch, by_time), key in zip(grid, ("objective", "delta_q"), strict=True):
            values = [record.get(key, np.nan) for record in history[1:]]
            by_epoch.plot(range(1, len(history)), values, label=label)
            by_time.plot([record["seconds"] for record in history[1:]], values)
    grid[0, 0].set_ylabel("L, a standardised frame (first seed)")
    grid[1, 0].set(ylabel="ΔQ, a frame", xlabel="epoch", yscale="log")
    grid[1, 0].yaxis.set_major_formatter("{x:g}")
    grid[1, 1].set_xlabel("seconds")
    grid[0, 0].legend(fontsize="small")
    return figure
