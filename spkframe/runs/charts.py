"""The reports' charts. A `Chart` is plain data, and Matplotlib loads only when one is drawn."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from statistics import NormalDist
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from spkframe.base.text import printable
from spkframe.contracts.model import Diagnostic
from spkframe.scoring.metrics import Tradeoff

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE = "#19559b"
STYLE = {
    "text.parse_math": False,  # a name may hold dollar signs
    "svg.fonttype": "none",
    "svg.hashsalt": "spkframe",
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titley": 1.0,
    "axes.formatter.useoffset": False,
    "grid.color": "#e3e7ec",
    "legend.frameon": False,
}
DET_PERCENTS = (0.1, 0.5, 2, 5, 10, 20, 40, 60, 80)
DET_RATES = np.array([*map(NormalDist().cdf, np.linspace(-3.2, 1, 250))])
"""The false-accept rates at which a DET curve is kept, evenly spaced on its axis."""
ROUND = (1, 2, 5, 10)
"""What the steps between ticks may be, times a power of ten."""
LENGTH_GROUPS = 5
MOST_NAMES, MOST_CELLS = 100, 600
"""Along one side of a matrix. Past these, names are left out and cells are pooled."""
ROW_INCHES = 0.14


class Chart(NamedTuple):
    title: str
    draw: Callable[[Axes], object]
    inches: tuple[float, float] = (3.6, 2.3)
    """The width and height of its axes."""
    margins: tuple[float, float, float, float] = (0.8, 0.5, 0.2, 0.35)
    """Inches to the left, below, to the right and above; fitting them would draw it twice."""


@contextmanager
def styled() -> Iterator[None]:
    """Matplotlib's settings for our charts, whatever the user's own are."""
    import matplotlib

    defaults = {k: v for k, v in matplotlib.rcParamsDefault.items() if k.startswith("text.")}
    with matplotlib.rc_context(defaults | STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")
        yield


def svg(chart: Chart) -> str:
    """An element for an HTML page, in which names stay text."""
    from matplotlib.figure import Figure

    (width, height), (left, below, right, above) = chart.inches, chart.margins
    across, down, text = left + width + right, below + height + above, io.StringIO()
    with styled():
        figure = Figure((across, down))
        axes = figure.add_axes((left / across, below / down, width / across, height / down))
        axes.set_title(chart.title, loc="left", weight="bold")
        chart.draw(axes)
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(text, format="svg", metadata=metadata)
    element = text.getvalue()[text.getvalue().index("<svg") :]
    return re.sub(r' xmlns(:xlink)?="[^"]*"', "", element, count=2)


def warm_up() -> None:
    """Load all that drawing needs."""
    svg(Chart("", lambda axes: axes.imshow([[0]])))


def convergence(
    history: Sequence[dict[str, float]], diagnostics: Mapping[str, Diagnostic]
) -> list[Chart]:
    """A chart for the objective, and for each diagnostic that the model does not hide."""
    known = {"seconds": Diagnostic(), "objective": Diagnostic("Objective per frame"), **diagnostics}
    charts = []
    for key in dict.fromkeys(key for record in history for key in record):
        diagnostic = known.get(key, Diagnostic(key))
        points = np.array([(n, record[key]) for n, record in enumerate(history) if key in record])
        if diagnostic.title and len(points) > 1:
            charts.append(Chart(diagnostic.title, partial(_curve, points, diagnostic.logarithmic)))
    return charts


def _curve(points: np.ndarray, logarithmic: bool, axes: Axes) -> None:
    axes.plot(*points.T, color=BLUE)
    axes.set_xlabel("iteration")
    axes.locator_params("x", integer=True, nbins=6, steps=ROUND)
    axes.locator_params("y", nbins=6, steps=ROUND)
    if logarithmic and points[:, 1].min() > 0:
        log_scale(axes)


def log_scale(axes: Axes) -> None:
    """A vertical axis from one power of ten to another."""
    axes.set_yscale("log")
    low, high = np.log10(axes.get_ylim())
    axes.set_ylim(10 ** np.floor(low), 10 ** np.ceil(high))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()


def misses(tradeoff: Tradeoff) -> np.ndarray:
    """The miss rate at each of DET_RATES."""
    return np.interp(DET_RATES, tradeoff.false_accept[::-1], tradeoff.miss[::-1])


def det(tradeoff: Tradeoff) -> Chart:
    """The detection error trade-off, with its equal error rate marked."""
    curves = [("", misses(tradeoff), tradeoff.eer)]
    return Chart("DET", partial(draw_det, curves), (3.2, 3.2), (0.8, 0.5, 1.3, 0.35))


def draw_det(curves: Sequence[tuple[str, np.ndarray, float]], axes: Axes) -> None:
    """Each curve is a label, its `misses` and its EER. Both axes are in normal deviates."""
    deviate = np.vectorize(lambda rate: NormalDist().inv_cdf(min(max(rate, 1e-6), 1 - 1e-6)))
    percents = DET_PERCENTS if max(eer for *_, eer in curves) > 0.25 else DET_PERCENTS[:-2]
    ticks, labels = deviate(np.array(percents) / 100), [f"{each:g}" for each in percents]
    limits = ticks[0], ticks[-1]
    axes.plot(limits, limits, ":", color="grey", linewidth=0.8)
    for number, (label, miss, eer) in enumerate(curves):
        style = ("-", "--", "-.", ":")[number // 10 % 4]
        (line,) = axes.plot(deviate(DET_RATES), deviate(miss), style)
        point, text = deviate(eer).clip(*limits), f"{label}{label and ': '}EER {eer:.1%}"
        axes.plot(point, point, f"o{style}", color=line.get_color(), label=text, clip_on=False)
    axes.set_xticks(ticks, labels)
    axes.set_yticks(ticks, labels)
    axes.set(xlim=limits, ylim=limits, xlabel="false accepts, %", ylabel="misses, %")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def by_length(seconds: np.ndarray, right: np.ndarray) -> Chart:
    """Accuracy in up to five equal groups of trials, by their seconds of speech."""
    seconds = seconds.round(1)
    edges = np.quantile(seconds, np.arange(1, LENGTH_GROUPS) / LENGTH_GROUPS)
    groups = np.searchsorted(edges, seconds)
    bars = {}
    for member in (groups == group for group in np.unique(groups)):
        ends = dict.fromkeys(f"{end:g}" for end in (seconds[member].min(), seconds[member].max()))
        bars[f"{'–'.join(ends)}\n({member.sum()})"] = 100 * right[member].mean()
    return Chart("Accuracy by length, %", partial(_bars, bars), (3.2, 3.05), (0.5, 0.65, 0.2, 0.35))


def _bars(bars: dict[str, float], axes: Axes) -> None:
    axes.bar(range(len(bars)), list(bars.values()), color=BLUE)
    axes.set_xticks(range(len(bars)), list(bars))
    axes.set(ylim=(0, 100), xlabel="seconds of speech (trials)")
    axes.grid(False, axis="x")


def confusion(truth: np.ndarray, named: np.ndarray, names: Sequence[str]) -> Chart:
    """Who spoke against who was named, as shares of each speaker's trials."""
    cells = min(len(names), MOST_CELLS)
    counts = np.zeros((cells, cells), np.float32)
    np.add.at(counts, (truth * cells // len(names), named * cells // len(names)), 1)
    shares = 100 * counts / counts.sum(1, keepdims=True).clip(1)
    labels, side, margin = _labels(names)
    draw = partial(_matrix, shares, "% of the speaker's trials", labels, labels)
    return Chart(
        "Who spoke (rows) and who was named", draw, (side, side), (margin, margin, 1, 0.35)
    )


def sharing(use: np.ndarray, names: Sequence[str]) -> tuple[Chart, float]:
    """Each speaker's share of each kernel, and the speakers' worth that the median one serves."""
    shares = (use + 1e-12) / (use + 1e-12).sum(0)
    users = np.exp(-(shares * np.log(shares)).sum(0))
    ordered = 100 * shares[:, np.argsort(-users)]
    thinned = ordered[:: -(-len(use) // MOST_CELLS), :: -(-len(users) // MOST_CELLS)]
    labels, side, margin = _labels(names)
    draw = partial(_matrix, thinned.astype(np.float32), "% of the kernel's weight", labels, [])
    title = "Speakers (rows) and shared kernels, the most widely used first"
    return Chart(title, draw, (7, side), (margin, 0.2, 1, 0.35)), float(np.median(users))


def _labels(names: Sequence[str]) -> tuple[list[str], float, float]:
    """The names to write along a matrix, and the inches of its side and of their margin."""
    if len(names) > MOST_NAMES:
        return [], 7, 0.2
    labels = [name if len(name) <= 30 else f"{name[:29]}…" for name in map(printable, names)]
    return labels, max(2.6, ROW_INCHES * len(names)), 0.2 + 0.08 * max(map(len, labels))


def _matrix(values: np.ndarray, unit: str, rows: list[str], columns: list[str], axes: Axes) -> None:
    from matplotlib.colors import PowerNorm
    from matplotlib.ticker import MaxNLocator

    norm = PowerNorm(0.5, 0, values.max())  # so that one error among many trials shows
    image = axes.imshow(values, "Blues", norm, aspect="auto", interpolation="none")
    axes.set(xticks=[], yticks=[])
    width, height = np.divide(axes.bbox.size, axes.figure.dpi)
    # Plain text takes a fifth of the time of ticks.
    style = {"size": 8, "ha": "right", "va": "center", "rotation_mode": "anchor"}
    for row, name in enumerate(rows):
        axes.text(-0.05 / width, row, name, style, transform=axes.get_yaxis_transform())
    for column, name in enumerate(columns):
        transform = axes.get_xaxis_transform()
        axes.text(column, -0.05 / height, name, style, rotation=90, transform=transform)
    length = min(1, 2.6 / height)
    bar = axes.inset_axes((1 + 0.15 / width, 1 - length, 0.15 / width, length))
    axes.figure.colorbar(image, bar, label=unit, ticks=MaxNLocator(5, steps=ROUND))
