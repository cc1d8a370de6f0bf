"""The default recipe over five seeds, or as many as are given; with `models`, every model."""

import sys

import numpy as np
from common import CORPORA, DATA, print_header, print_row, run

PLAIN = "frontend=mfcc scorer=bayes open_set.false_accept=null"
PHRASE = "frontend=pmn_paper scorer=bayes open_set.false_accept=null"
MODELS = {
    PLAIN: [
        "model=gmm",
        "model=gmm algo=map",
        "model=gmm algo=map algo.exact=true",
        "model=gmm algo=mmi",
        "model=gmm algo=mce",
        "model=gmm algo=grow",
        "model=gmm algo=grow algo.criterion=held_out",
        "model=gmm model.covariance=spherical",
        "model=gmm model.covariance=tied",
        "model=gmm model.covariance=full model.kernels=4",
        "model=gmm frontend=lpcc",
        "model=sigma_pnn",
        "model=sigma_pnn algo=grow",
        "model=vq",
        "model=parzen",
    ],
    PHRASE: [
        "model=pmn",
        "model=pmn algo=gem",
        "model=pmn algo=fast_em",
        "model=pmn algo=sgd",
        "model=pmn algo=mmi",
        "model=pmn algo=mce",
        "model=pmn algo=grow",
        "model=schmm",
        "model=schmm algo=gem",
        "model=categorical_pmn frontend=quantised",
        "model=poe",
    ],
}


def default(seeds: int) -> None:
    keys = ("accuracy", "eer", "detection_rate", "strangers_let_in", "called_unknown")
    print_header(
        "Corpus",
        *(f"{key}, % (range of seeds)" for key in keys),
        "minDCF",
        "First seed's interval",
    )
    for name, corpus in CORPORA.items():
        strangers = [f"data.strangers={DATA}/chapters/strangers.csv"] * (name == "chapters")
        runs = [run(*corpus, *strangers, f"seed={seed}") for seed in range(seeds)]
        columns = (100 * np.array([each[key] for each in runs if key in each]) for key in keys)
        cells = [
            f"{c.mean():.2f} ({c.min():.1f} to {c.max():.1f})" if c.size else "" for c in columns
        ]
        interval = "{:.1%} to {:.1%}".format(*runs[0]["accuracy_interval"])
        print_row([name, *cells, f"{np.mean([each['min_dcf'] for each in runs]):.2f}", interval])


def models() -> None:
    for common, choices in MODELS.items():
        print_header(f"With `{common}`", *CORPORA, "Parameters", "Seconds")
        for choice in choices:
            settings = dict(each.split("=") for each in f"{common} {choice}".split())
            overrides = [f"{key}={value}" for key, value in settings.items()]
            runs = {
                name: [run(*corpus, *overrides, f"seed={seed}") for seed in range(3)]
                for name, corpus in CORPORA.items()
            }
            accuracies = (
                f"{100 * np.mean([each['accuracy'] for each in own]):.1f}" for own in runs.values()
            )
            size, seconds = (
                np.median([each[key] for each in runs["chapters"]])
                for key in ("parameters", "train_seconds")
            )
            print_row([f"`{choice}`", *accuracies, f"{size:,.0f}", f"{seconds:.1f}"])


if __name__ == "__main__":
    models() if sys.argv[1:] == ["models"] else default(int([*sys.argv, "5"][1]))
