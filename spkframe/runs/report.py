"""report.html: one page with nothing to fetch. The charts are SVG, so names stay text."""

import base64
import io
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, FileSystemLoader
from PIL import Image

from spkframe.runs.evaluation import Outcome, stacked
from spkframe.runs.results import findings
from spkframe.scoring.metrics import Tradeoff

DET_TICKS = (0.001, 0.01, 0.05, 0.2, 0.5)
LENGTH_GROUPS = 5
TITLES = {
    "objective": "Objective, a frame",
    "delta_q": "ΔQ, a frame (log scale)",
    "beta": "β, the private share",
    "beta_17a": "β of Eq. 17a",
}


class Chart(NamedTuple):
    """A curve and its axes' labelled ticks, all as shares of the axes' lengths."""

    title: str
    x_title: str
    points: list[tuple[float, float]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def render(outcome: Outcome, settings: dict[str, Any]) -> str:
    trials, names = outcome.of_test(), outcome.fit.recogniser.speakers
    scores, truth = stacked(trials)
    named = scores.argmax(1)
    right, tried = named == truth, np.bincount(truth, minlength=len(names))
    hits = np.bincount(truth, right, len(names))
    use = outcome.fit.training.model.kernel_use()
    pages = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"), autoescape=True
    )
    return pages.get_template("report.html").render(
        findings=findings(outcome),
        names=names,
        convergence=_convergence(outcome.fit.training.history),
        det=_det(Tradeoff.of(scores, truth)) if len(names) > 1 else None,
        confusion=[
            (a, b, n, n / tried[a]) for (a, b), n in Counter(zip(truth, named, strict=True)).items()
        ],
        by_speaker=sorted(
            ((names[s], hits[s] / tried[s], tried[s]) for s in np.flatnonzero(tried)),
            key=lambda row: row[1],
        ),
        by_length=_by_length(np.array([trial.frames for trial in trials]), right),
        sharing=None if use is None else _sharing(use),
        settings=settings,
    )


def _axis(values: np.ndarray, ticks: Any, label: Callable[[float], str]) -> tuple[list, list]:
    low, high = min(ticks), max(ticks)
    span = high - low or 1
    return np.clip((values - low) / span, 0, 1).tolist(), [
        ((tick - low) / span, label(tick)) for tick in ticks
    ]


def _convergence(history: tuple[dict[str, float], ...]) -> list[Chart]:
    charts = []
    for key in dict.fromkeys(key for record in history for key in record):
        x, y = np.array([(n, record[key]) for n, record in enumerate(history) if key in record]).T
        if key in ("seconds", "reseeded") or len(x) < 2:
            continue
        logarithmic = key == "delta_q" and y.min() > 0
        y = np.log10(y) if logarithmic else y
        xs, x_ticks = _axis(x, np.unique(np.linspace(0, x[-1], 5).round()), "{:g}".format)
        label = (lambda tick: f"{10**tick:.1e}") if logarithmic else "{:.4g}".format
        ys, y_ticks = _axis(y, np.unique(np.linspace(y.min(), y.max(), 5)), label)
        title = TITLES.get(key, key) if logarithmic or key != "delta_q" else "ΔQ, a frame"
        charts.append(Chart(title, "iteration", list(zip(xs, ys, strict=True)), x_ticks, y_ticks))
    return charts


def _det(tradeoff: Tradeoff) -> Chart:
    """Both rates on normal-deviate axes."""
    normal = NormalDist()
    deviate = np.vectorize(normal.inv_cdf)
    grid = np.geomspace(DET_TICKS[-1], DET_TICKS[0], 200)
    miss = tradeoff.miss[np.searchsorted(-tradeoff.false_accept, -grid)]
    (xs, ticks), (ys, _) = (
        _axis(
            deviate(rates.clip(1e-6, 1 - 1e-6)),
            deviate(DET_TICKS),
            lambda z: f"{100 * normal.cdf(z):.3g}%",
        )
        for rates in (grid, miss)
    )
    return Chart("Misses", "false accepts", list(zip(xs, ys, strict=True)), ticks, ticks)


def _by_length(lengths: np.ndarray, right: np.ndarray) -> list[tuple[str, float, int]]:
    edges = np.quantile(lengths, np.arange(1, LENGTH_GROUPS) / LENGTH_GROUPS)
    groups = np.searchsorted(edges, lengths)
    members = (groups == group for group in np.unique(groups))
    return [
        (f"{lengths[m].min()} to {lengths[m].max()}", right[m].mean(), m.sum()) for m in members
    ]


def _sharing(use: np.ndarray) -> dict[str, Any]:
    """Each speaker's share of each kernel, with the most widely shared kernels first."""
    shares = (use + 1e-12) / (use + 1e-12).sum(0)
    users = np.exp(-(shares * np.log(shares)).sum(0))
    darkness = np.sqrt(shares / shares.max())[:, np.argsort(-users), None]
    picture = io.BytesIO()
    Image.fromarray(np.uint8(255 - darkness * [230, 170, 100])).save(picture, "png")
    return {
        "png": base64.b64encode(picture.getvalue()).decode(),
        "kernels": len(users),
        "users": np.median(users),
    }
