"""The speed of verification: a list of VoxCeleb1-E's size, and an EM iteration of i-vectors.

python benchmarks/verification.py [trials] [ivector]
"""

import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from common import DATA, print_header, print_row, run

from spkframe import Engine, Task, component, lookup
from spkframe.base.threads import single_threaded_blas
from spkframe.data.corpus import read_corpus
from spkframe.data.embeddings import Embeddings
from spkframe.features.extraction import extract
from spkframe_plugins.models.ivector.statistics import pieces

DIMS, TRIED_SPEAKERS, EACH, TRIALS = 192, 1250, 120, 600_000
LEARNT_SPEAKERS, LEARNT_EACH = 2000, 5


def embeddings(prefix: str, speakers: int, each: int, rng: np.random.Generator) -> Embeddings:
    """Random vectors, whose speakers are about as hard to tell apart as VoxCeleb's."""
    centres = 0.7 * rng.standard_normal((speakers, DIMS), np.float32).repeat(each, 0)
    names = [f"{prefix}{n // each}" for n in range(speakers * each)]
    ids = [f"{name}-{n % each}" for n, name in enumerate(names)]
    return Embeddings(ids, centres + rng.standard_normal(centres.shape, np.float32), names)


def trials() -> None:
    """Whole processes, from the files to the report, with nothing cached."""
    rng = np.random.default_rng(0)
    tried = embeddings("id", TRIED_SPEAKERS, EACH, rng)
    first = np.arange(TRIALS) % len(tried.ids)
    same = first // EACH * EACH + (first + rng.integers(1, EACH, TRIALS)) % EACH
    second = np.where(rng.random(TRIALS) < 0.5, same, rng.integers(len(tried.ids), size=TRIALS))
    print_header("600,000 trials over 150,000 vectors", "seconds", "GB, most so far", "EER")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        embeddings("other", LEARNT_SPEAKERS, LEARNT_EACH, rng).save(folder / "train.npz")
        with (folder / "trials.txt").open("w") as file:
            for a, b in zip(first.tolist(), second.tolist(), strict=True):
                print(int(a // EACH == b // EACH), tried.ids[a], tried.ids[b], file=file)
        for model, root in [("cosine", "tried.npz"), ("plda", "tried.ark")]:
            tried.save(folder / root)
            began = time.perf_counter()
            figures = run(
                "frontend=precomputed",
                f"model={model}",
                f"data.train={folder}/train.npz",
                f"data.trials={folder}/trials.txt",
                f"data.trials_root={folder / root}",
                SPKFRAME_CACHE=str(folder / model),
            )["verification"]
            seconds = time.perf_counter() - began
            peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
            gigabytes = peak / (1e9 if sys.platform == "darwin" else 1e6)
            row = f"{seconds:.1f}", f"{gigabytes:.2f}", f"{figures['eer']:.2%}"
            print_row([f"{model}, from {Path(root).suffix}", *row])


def plain_iteration(loadings: np.ndarray, statistics: np.ndarray) -> np.ndarray:
    """The same update in plain NumPy, an utterance at a time, with each kernel's T'T kept."""
    kernels, dims, rank = loadings.shape
    squares, t = loadings.mT @ loadings, loadings.reshape(-1, rank)
    second, cross, prior = np.zeros_like(squares), np.zeros_like(t), np.zeros((rank, rank))
    for counts, first in zip(*np.split(statistics, [kernels], axis=1), strict=True):
        covariance = np.linalg.inv(np.eye(rank) + np.tensordot(counts, squares, 1))
        mean = covariance @ (t.T @ first)
        moment = covariance + np.outer(mean, mean)
        second += counts[:, None, None] * moment
        cross += np.outer(first, mean)
        prior += moment / len(statistics)
    likeliest = np.linalg.solve(second, cross.reshape(kernels, dims, rank).mT).mT
    return likeliest @ np.linalg.cholesky(prior)


def ivector() -> None:
    """Both sides start from the same statistics, and NumPy's BLAS may use every core."""
    corpus = read_corpus(DATA / "volunteers" / "background.csv")
    frontend = lookup("frontend", "robust").fit([each.recording for each in corpus])
    _, speech = extract([[], corpus], frontend, Engine())
    assert speech
    print_header("kernels × rank", "pieces", "spkframe, s", "NumPy, s", "ratio", "differ by")
    for kernels, rank in [(64, 100), (256, 100)]:
        family = component("model", "ivector", kernels=kernels, rank=rank, ubm_iterations=3)
        task = Task.of(family, lookup("init", "lbg"), speech.frames)
        compare_iterations(task, family.start(task))


def compare_iterations(task: Task, model: Any) -> None:
    statistics = np.vstack(
        [*task.frames.map(lambda shard: pieces(model.ubm, model.piece, shard).statistics)]
    )
    with single_threaded_blas():
        ours, seconds = fastest(3, lambda: model.reestimate(task.frames.total(model.accumulate)))
    arguments = model.loadings.astype(float), statistics.astype(float)
    theirs, plain_seconds = fastest(1, lambda: plain_iteration(*arguments))
    gap = np.abs(ours[0].loadings - theirs).max() / np.abs(theirs).max()
    times = f"{seconds:.2f}", f"{plain_seconds:.2f}", f"{plain_seconds / seconds:.1f}×"
    print_row([f"{len(theirs)} × {model.rank}", len(statistics), *times, f"{gap:.0e}"])


def fastest(repeats: int, work: Callable[[], Any]) -> tuple[Any, float]:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return result, min(times)


if __name__ == "__main__":
    print(f"{os.cpu_count()} cores")
    for part in sys.argv[1:] or ["trials", "ivector"]:
        {"trials": trials, "ivector": ivector}[part]()
