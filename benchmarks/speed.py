"""Every speed ratio, side by side on the same cores and work: `speed.py [WORD...]`.

Words pick some of the comparisons by name. Each time is the best of a few alternating turns.
"""

import json
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from common import CORPORA, DATA, SHARED, SPKFRAME, call, print_header, print_row, run
from numpy.testing import assert_allclose
from scipy.fft import dct
from scipy.linalg import null_space
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.mixture import GaussianMixture

from spkframe import Engine, Frames, Recording, Task, component, optimise
from spkframe.base.threads import single_threaded_blas
from spkframe.data.corpus import read_corpus
from spkframe.features.extraction import extract

FRAMES = 125_000
PEER = [
    sys.executable,
    SHARED / "peers.py",
    "sklearn",
    DATA / "an4/train.csv",
    DATA / "an4/test.csv",
]


class Row(NamedTuple):
    work: str
    against: str
    ours: float
    theirs: float
    goal: float


def race(
    ours: Callable[[], Any], theirs: Callable[[], Any], turns: int = 3
) -> tuple[tuple[float, float], list[Any]]:
    """Both best times and both results, after a turn each to warm up."""
    best, results = [np.inf, np.inf], [ours(), theirs()]
    for _ in range(turns):
        for side, work in enumerate((ours, theirs)):
            time.sleep(0.2)  # the other side's idle threads spin for a while
            began = time.perf_counter()
            work()
            best[side] = min(best[side], time.perf_counter() - began)
    return (best[0], best[1]), results


@cache
def speech(*manifests: str) -> Frames:
    """24-dimensional frames of real speech."""
    corpus = [utterance for manifest in manifests for utterance in read_corpus(DATA / manifest)]
    (found,) = extract([corpus], component("frontend", "sigma_pnn_paper"), Engine())
    assert found
    return found.frames


@cache
def workload(pooled: bool) -> Frames:
    everything = speech("chapters/train.csv", "an4/train.csv").gather()
    speakers = everything.speakers.repeat(everything.lengths)[:FRAMES]
    firsts = np.flatnonzero(np.diff(speakers, prepend=-1) | (np.arange(FRAMES) % 500 == 0))
    return Frames.of(
        np.split(everything.values[:FRAMES], firsts[1:]), speakers[firsts] * (not pooled)
    )


def prepared(
    frames: Frames, family: str = "pmn", seed: int = 0, **settings: Any
) -> tuple[Task, Any]:
    task = Task.of(
        component("model", family, **settings), component("init", "kmeans"), frames, seed=(seed,)
    )
    return task, task.family.start(task)


def peer_mixture(model: Any, speaker: int = 0) -> GaussianMixture:
    own = model.only(np.array([speaker]))
    diagonal = hasattr(own.kernels, "variances")
    spread = own.kernels.variances if diagonal else own.kernels.covariances
    roots = spread**-0.5 if diagonal else np.linalg.inv(np.linalg.cholesky(spread)).mT
    peer = GaussianMixture(
        own.places, covariance_type="diag" if diagonal else "full", reg_covar=1e-6
    )
    peer.weights_, peer.means_, peer.precisions_cholesky_ = (
        array.astype(np.float32) for array in (own.weights[0], own.kernels.means, roots)
    )
    return peer


def em_row(kernels: int, covariance: str, goal: float, count: int = 5) -> Row:
    task, start = prepared(workload(True), kernels=kernels, covariance=covariance)
    x = task.frames.gather().values

    peer, iterations = peer_mixture(start), component("algo", "em").steps(task, start)
    next(iterations)
    state = peer._e_step(x)

    def theirs() -> float:
        nonlocal state
        for _ in range(count):
            peer._m_step(x, state[1])
            state = peer._e_step(x)
        return state[0]

    def ours() -> float:
        with single_threaded_blas():
            return list(islice(iterations, count))[-1].objective

    times, objectives = race(ours, theirs)
    assert_allclose(objectives[0], objectives[1], rtol=2e-3)
    return Row(
        f"EM iteration, {kernels} {covariance} kernels",
        "scikit-learn, float32",
        times[0] / count,
        times[1] / count,
        goal,
    )


def em() -> Iterator[Row]:
    yield em_row(32, "diagonal", 10, count=10)
    square = np.ones((3000, 3000), np.float32)
    for kernels in (320, 1024):
        yield (row := em_row(kernels, "diagonal", 20))
        rate = 2 * 3000**3 / min(race(lambda: square @ square, lambda: square @ square)[0])
        dense = 4 * FRAMES * 49 * kernels / rate
        yield Row(row.work, f"two dense products at {rate / 1e9:.0f} GFLOP/s", row.ours, dense, 1)
    yield em_row(32, "full", 8)


def gem() -> Iterator[Row]:
    def row(frames: Frames, kernels: int, goal: float) -> Row:
        task, start = prepared(frames, kernels=kernels)
        epochs, iterations = (component("algo", name).steps(task, start) for name in ("gem", "em"))
        with single_threaded_blas():
            times, _ = race(lambda: list(islice(epochs, 4)), lambda: list(islice(iterations, 4)), 4)
        work = f"exact GEM epoch, {kernels} kernels, {frames.count:,} frames"
        return Row(work, "our EM iteration", times[0] / 4, times[1] / 4, goal)

    for frames in (workload(False), speech("phrases/all.csv")):
        yield from (row(frames, 32, 1 / 2), row(frames, 128, 1 / 3))


def acceleration() -> Iterator[Row]:
    def row(kernels: int) -> Row:
        ours = theirs = 0.0
        for seed in range(5):
            task, start = prepared(workload(False), seed=seed, kernels=kernels)
            with single_threaded_blas():
                goal = optimise(component("algo", "em"), task, start).history[-1]
                history = optimise(component("algo", "fast_em", tol=1e-6), task, start).history
            ours += next(
                (
                    each["seconds"]
                    for each in history
                    if each.get("objective", -np.inf) >= goal["objective"]
                ),
                np.inf,
            )
            theirs += goal["seconds"]
        return Row(
            f"fast_em to EM's final likelihood, {kernels} kernels",
            "our EM",
            ours / 5,
            theirs / 5,
            3,
        )

    yield from map(row, (32, 128, 512))


def initialisers() -> Iterator[Row]:
    x = prepared(workload(True), kernels=1)[0].frames.gather().values

    def row(name: str, count: int) -> Row:
        def distortion(centres: np.ndarray) -> float:
            return (pairwise_distances_argmin_min(x, centres.astype(np.float32))[1] ** 2).mean()

        def ours() -> np.ndarray:
            with single_threaded_blas():
                return component("init", name).centres(x, count, np.random.default_rng(0))

        def theirs(iterations: int) -> np.ndarray:
            return KMeans(count, max_iter=iterations, random_state=0).fit(x).cluster_centers_

        # The peer is stopped at the last of these lengths that has not yet passed our distortion.
        reached, lengths = distortion(ours()), [1, 3, 5, 7, 10, 14, 20, 28, 40, 56, 80, 300]
        enough = next(
            (a for a, b in pairwise(lengths) if distortion(theirs(b)) < reached), lengths[-1]
        )
        times, _ = race(ours, lambda: theirs(enough))
        return Row(
            f"{name} start, {count} centres", "scikit-learn KMeans, equal distortion", *times, 3
        )

    yield from (row(name, count) for name in ("kmeans", "lbg") for count in (32, 320))


def scoring() -> Iterator[Row]:
    task, model = prepared(speech("an4/train.csv"), "gmm", kernels=32)
    tests = speech("an4/test.csv").encoded(task.encoder)
    whole, peers = (
        tests.gather(),
        [peer_mixture(model, speaker) for speaker in range(len(model.weights))],
    )
    times, sums = race(
        lambda: np.vstack(list(tests.map(replace(model).scores))),
        lambda: np.add.reduceat(
            np.column_stack([peer.score_samples(whole.values) for peer in peers]), whole.starts
        ),
    )
    assert_allclose(sums[0], sums[1], rtol=1e-3)
    yield Row(
        f"scoring {len(peers)} speakers × 32 kernels", "score_samples for each speaker", *times, 15
    )


def mfcc() -> Iterator[Row]:
    import librosa

    framing = {"n_fft": 512, "win_length": 400, "hop_length": 160, "center": False}
    bank = {"n_mels": 40, "fmin": 20, "fmax": 7600, "htk": True, "mel_norm": None}

    def peer(samples: np.ndarray, rate: float) -> np.ndarray:
        settings: dict[str, Any] = {"n_mfcc": 21, "window": "hamming", **framing, **bank}
        cepstra = librosa.feature.mfcc(y=samples, sr=rate, **settings)[1:]
        return np.vstack([cepstra, librosa.feature.delta(cepstra, width=5, mode="nearest")]).T

    def check(recordings: list[Recording]) -> None:
        """Without our pre-emphasis, on recordings that lose no frame as a click."""
        plain, pairs = component("frontend", "mfcc", pre_emphasis=0.0, speech="none"), []
        margin = (512 - 400) // 2  # librosa centres the window in the FFT
        for recording in recordings:
            samples = np.concatenate(list(recording.blocks(16_000)))
            ours = plain.frames(Recording(array=samples[margin:-margin], rate=16_000))
            theirs = peer(samples, 16_000)
            if ours.shape == theirs.shape:
                pairs.append((ours * 10 / np.log(10), theirs))
        # librosa leaves each frame its DC, which shows in the lowest filter alone.
        rest = null_space(dct(np.eye(40)[:1], norm="ortho")[:, 1:21])
        ours, theirs = (
            np.vstack(side).reshape(-1, 2, 20) @ rest for side in zip(*pairs, strict=True)
        )
        # The median, as each side floors the logarithms of the quietest frames in its own way.
        assert (np.median(abs(ours - theirs), axis=0) < 0.02 * theirs.std(0)).all()

    def row(manifest: str) -> Row:
        corpus, frontend = read_corpus(DATA / manifest), component("frontend", "mfcc")
        check([utterance.recording for utterance in corpus[::10]])

        def ours() -> None:
            with single_threaded_blas():
                extract([corpus], frontend, Engine(), cache=False)

        def theirs() -> None:
            for utterance in corpus:
                peer(*librosa.load(str(utterance.recording.path), sr=None))

        return Row(
            f"files to MFCCs, {manifest.partition('/')[0]}", "librosa", *race(ours, theirs)[0], 5
        )

    yield from map(row, ("an4/train.csv", "chapters/train.csv"))


def runs() -> Iterator[Row]:
    def row(work: str, overrides: str, least: float, goal: float) -> Row:
        def ours() -> dict[str, Any]:
            with tempfile.TemporaryDirectory() as cold:
                return run(*CORPORA["an4"], *overrides.format(cold).split(), SPKFRAME_CACHE=cold)

        times, (figures, printed) = race(ours, lambda: call(PEER))
        assert figures["accuracy"] >= json.loads(printed)["accuracy"] - least
        return Row(f"whole run on an4, {work}", "librosa and scikit-learn", *times, goal)

    yield row(
        "16-kernel GMM",
        "model=gmm model.kernels=16 frontend=mfcc scorer=bayes open_set.false_accept=null",
        0,
        6,
    )
    yield row("default recipe, calibrated", "", 0, 1)
    yield row("the same, to a new MLflow store", "tracking=mlflow tracking.uri={}/runs.db", 0, 1)
    yield row("25 experts, calibrated", "model=poe frontend=poe_paper", 0.02, 0.5)


def identify() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        run(*CORPORA["an4"], folder=Path(folder))
        command = [
            *SPKFRAME,
            "identify",
            Path(folder, "model.spk"),
            SHARED / "formats/one-utterance/reference.wav",
        ]
        times, _ = race(
            lambda: call(command), lambda: call([sys.executable, "-c", "import sklearn.mixture"]), 7
        )
    yield Row("identify one file, whole process", "import sklearn.mixture", *times, 2)


def draw(rows: list[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    figure, places = Figure((6, 0.3 * len(rows) + 1)), range(len(rows))
    axes, ratios = figure.subplots(), np.array([row.theirs / row.ours for row in rows])
    axes.barh(places, ratios - 1, left=1, color="#19559b", label="measured")
    axes.plot([row.goal for row in rows], places, "k|", markersize=13, label="goal")
    axes.set_yticks(places, [f"{row.work} / {row.against}" for row in rows], fontsize=8)
    axes.set(xscale="log", xlabel="times as fast", ylim=(len(rows) - 0.5, -0.5))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.legend()
    figure.savefig(path, dpi=110, bbox_inches="tight")


def main(words: list[str]) -> None:
    warnings.simplefilter("ignore")
    print_header("Work", "Against", "Ours, ms", "Theirs, ms", "Times as fast")
    rows = []
    for comparison in (em, gem, acceleration, initialisers, scoring, mfcc, runs, identify):
        for row in comparison() if comparison.__name__ in words or not words else ():
            rows.append(row)
            print_row(
                [
                    *row[:2],
                    f"{1e3 * row.ours:,.1f}",
                    f"{1e3 * row.theirs:,.1f}",
                    f"{row.theirs / row.ours:.2f}",
                ]
            )
    if not words:
        draw(rows, Path(__file__).parents[1] / "docs/speed.png")


if __name__ == "__main__":
    main(sys.argv[1:])
