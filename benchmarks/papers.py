"""Every paper's experiments, and the paired differences that their claims rest on.

`papers.py FOLDER` keeps the sweeps there, and does not repeat one that has finished.
"""

import csv
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import CORPORA, DATA, SPKFRAME, call, print_header, print_row

from spkframe import Recogniser, component, load
from spkframe.data.corpus import read_corpus
from spkframe.runs.comparison import Job, Resampled, resampled_accuracy
from spkframe.runs.sweep import Sweep

PHRASES = [f"data.train={DATA}/phrases/all.csv"]
CHAPTERS = [
    CORPORA["chapters"][0],
    *(f"data.test.{name}={DATA}/chapters/test-{name}.csv" for name in ("other", "same")),
]
EXPERIMENTS = {
    **dict.fromkeys(["pmn_table1", "pmn_table2", "pmn_convergence"], PHRASES),
    **dict.fromkeys(
        [f"sigma_pnn_{name}" for name in ("table1", "table2", "size", "beta")], CHAPTERS
    ),
    **dict.fromkeys(["poe_figure1", "poe_training"], CORPORA["an4"]),
}
PNN = "model.shared=0 model.private=32"
BETA_ROWS = [
    f"model.beta_rule={rule} model.sigma={sigma}"
    for rule in ("weights", "kernels")
    for sigma in (0.1, 1, 10)
]
DIFFERENCES = [
    ("pmn_table1", "algo=gem", "algo=em"),
    ("pmn_table2", "algo=gem", "algo=em"),
    ("sigma_pnn_table1", "model=sigma_pnn", "model=gmm"),
    ("sigma_pnn_table2", "arm=spnn_same_size", "arm=pnn"),
    ("sigma_pnn_table2", "arm=sigma_pnn_same_size", "arm=pnn"),
    *(("sigma_pnn_size", f"model.shared={shared} model.private={private}", PNN)
      for shared, private in [(0, 16), (16, 16), (64, 16), (16, 8), (64, 8), (256, 8)]),
    *(("sigma_pnn_beta", *(f"{row} model.beta_max={cap}" for cap in (beta, 1)))
      for row in BETA_ROWS for beta in (0.5, 0.7, 0.9)),
    ("poe_figure1", "arm=gmm_linear", "arm=gmm"),
    ("poe_figure1", "arm=poe_linear", "arm=gmm"),
    ("poe_figure1", "arm=poe_log_z", "arm=gmm"),
    ("poe_training", "algo.max_iter=300", "algo.max_iter=60"),
    ("poe_training", "algo.k=3", "algo.k=1"),
    ("poe_training", "init=kmeans", "init=random"),
]  # fmt: skip


def jobs(folder: Path, settings: str) -> list[Job]:
    wanted = dict(each.split("=") for each in settings.split()).items()
    return [job for job in Sweep.at(folder).jobs() if wanted <= job.overrides.items()]


def accuracy_of(chosen: list[Job]) -> Resampled:
    return resampled_accuracy([trial for job in chosen for trial in job.predictions()])


def difference(folder: Path, first: str, second: str) -> str:
    """In points of accuracy, with a 95% interval from resampling the speakers in pairs."""
    ours, theirs = (accuracy_of(jobs(folder, settings)) for settings in (first, second))
    return "{:+.1f} ({:+.1f} to {:+.1f})".format(*np.multiply(100, ours.less(theirs)))


def gem_against_em(folder: Path) -> None:
    em, gem = (
        [job.read("metrics.json") for job in jobs(folder, f"algo={algo}")] for algo in ("em", "gem")
    )
    for key in ("iterations", "log_likelihood", "iteration_seconds", "train_seconds"):
        ours, theirs = (np.array([each[key] for each in runs]) for runs in (gem, em))
        print_row(
            [
                folder.name,
                key,
                f"{ours.mean():.4f}",
                f"{theirs.mean():.4f}",
                f"{(ours > theirs).sum()} of {len(ours)}",
            ]
        )


def without_the_network(folder: Path) -> None:
    """`scorer=linear` costs a model a quarter of its data, so this compares like with like."""
    tests = read_corpus(DATA / "an4/test.csv")
    print_header("GMM kernels", "With the linear network", "The same model without it")
    for size in (10, 25, 50, 100):
        chosen, right = jobs(folder, f"arm=gmm_linear vars.size={size}"), []
        for job in chosen:
            state = load(job.folder / "model.spk").state
            background = replace(state.background, scorer=component("scorer", "bayes"))
            model = Recogniser(replace(state, background=background))
            named = model.identify_all([utterance.recording for utterance in tests])
            right += [a.speaker == b.speaker for a, b in zip(named, tests, strict=True)]
        print_row([size, f"{100 * accuracy_of(chosen).value:.1f}", f"{100 * np.mean(right):.1f}"])


def main(root: Path) -> None:
    for name, corpus in EXPERIMENTS.items():
        table = root / name / "comparison.csv"
        if not table.exists():
            call(
                [
                    *SPKFRAME,
                    f"+experiment={name}",
                    *corpus,
                    "tracking=none",
                    f"hydra.sweep.dir={table.parent}",
                ]
            )
        rows = list(csv.DictReader(table.read_text().splitlines()))
        varied = list(rows[0])[: list(rows[0]).index("seeds")]
        print_header(
            f"{name}: {', '.join(varied)}",
            "Accuracy (95%)",
            "Same session",
            "Training data",
            "log L",
            "Iterations",
            "Parameters",
        )
        for row in rows:
            accuracy, low, high, same, train = (
                f"{100 * float(row[key]):.1f}" if row.get(key) else ""
                for key in (
                    "accuracy",
                    "accuracy_low",
                    "accuracy_high",
                    "same_accuracy",
                    "train_accuracy",
                )
            )
            rest = (row[key][:7] for key in ("log_likelihood", "iterations", "parameters"))
            print_row(
                [
                    ", ".join(row[key] for key in varied),
                    f"{accuracy} ({low} to {high})",
                    same,
                    train,
                    *rest,
                ]
            )
    print_header("Experiment", "First", "Second", "Difference, points")
    for name, first, second in DIFFERENCES:
        print_row([name, first, second, difference(root / name, first, second)])
    print_header("Experiment", "Mean of", "GEM", "EM", "GEM's is higher in")
    for name in ("pmn_table1", "pmn_table2", "pmn_convergence"):
        gem_against_em(root / name)
    without_the_network(root / "poe_figure1")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
