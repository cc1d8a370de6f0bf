import csv
import json

import numpy as np
import pytest

from helpers import QUICK, run, spkframe, write_voice, write_voices
from spkframe import load
from spkframe.base.stored import digest


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("launcher", ["basic", "joblib", "submitit_local"])
def test_a_sweep_ends_with_one_table(voices, launcher, tmp_path):
    arguments = [
        "model=pmn",
        "algo=em,gem",
        "-m",
        "model.kernels=8",
        "seed=0,1",
        "open_set.false_accept=null",
    ]
    arguments += [
        f"data.train={voices}",
        f"hydra/launcher={launcher}",
        "hydra.sweep.dir=sweep",
        "tracking=none",
    ]
    printed = spkframe(*arguments, cwd=tmp_path).stdout
    accuracies = [
        json.loads((tmp_path / f"sweep/{job}/metrics.json").read_text())["accuracy"]
        for job in range(4)
    ]
    table = rows(tmp_path / "sweep/comparison.csv")
    assert [(row["algo"], row["seeds"]) for row in table] == [("em", "2"), ("gem", "2")]
    assert [float(row["accuracy"]) for row in table] == pytest.approx(
        np.reshape(accuracies, (2, 2)).mean(1)
    )
    assert printed.count("accuracy (95%)") == 1
    assert "from best" in printed and "EER" in printed
    for name in ("comparison", "convergence", "det"):
        assert (tmp_path / f"sweep/{name}.png").stat().st_size
        assert (tmp_path / f"sweep/{name}.pdf").read_bytes().startswith(b"%PDF")
    if launcher == "basic":  # its jobs share frames and starts, and may run side by side
        run(
            f"data.train={voices}",
            "model=pmn",
            "algo=gem",
            "model.kernels=8",
            "seed=1",
            QUICK[-1],
            cwd=tmp_path,
        )
        alone, swept = (load(tmp_path / each / "model.spk").model for each in ("run", "sweep/3"))
        assert digest(alone) == digest(swept)


def test_a_sweep_that_is_run_again_redoes_only_what_has_changed(tmp_path):
    write_voices(tmp_path / "voices", "abc", takes=2)

    def skipped(seeds):
        arguments = ["data.train=voices", *QUICK[::2], "model.kernels=2,3", f"seed={seeds}"]
        done = spkframe("-m", *arguments, "tracking=none", "hydra.sweep.dir=sweep", cwd=tmp_path)
        return done.stdout.count("done before")

    assert skipped("0") == 0
    model = (tmp_path / "sweep/1/model.spk").read_bytes()
    assert skipped("0,1") == 2
    assert (tmp_path / "sweep/2/model.spk").read_bytes() == model
    assert [row["seeds"] for row in rows(tmp_path / "sweep/comparison.csv")] == ["2", "2"]
    write_voice(tmp_path / "voices/a/0.wav", 0, 7)
    assert skipped("0") == 0


def test_a_sweep_with_a_failed_job_still_compares_the_rest(tmp_path):
    done = spkframe(
        "-m",
        "model=poe,vq",
        "algo=em",
        "tracking=none",
        "hydra.sweep.dir=sweep",
        cwd=tmp_path,
        status=2,
    )
    assert "algo=cd" in done.stderr
    assert [row["model"] for row in rows(tmp_path / "sweep/comparison.csv")] == ["vq"]


def test_a_search_with_optuna(tmp_path):
    search = [
        "hydra/sweeper=optuna",
        "hydra.sweeper.direction=maximize",
        "hydra.sweeper.n_trials=3",
        "hydra.sweeper.n_jobs=1",
    ]
    space = ["model=sigma_pnn", "model.private=range(1,4)", "model.sigma=tag(log,interval(0.1,10))"]
    spkframe(
        "-m",
        *search,
        *space,
        "tracking=none",
        "hydra.sweep.dir=sweep",
        "open_set.false_accept=null",
        cwd=tmp_path,
    )
    assert len(rows(tmp_path / "sweep/comparison.csv")) == 3


EXPERIMENTS = {
    "pmn_table1": ("data.max_speakers=3", 2),
    "pmn_table2": ("data.max_speakers=3 model.kernels=4", 2),
    "pmn_convergence": ("data.max_speakers=3 algo.max_iter=2", 2),
    "sigma_pnn_table1": ("", 3),
    "sigma_pnn_table2": ("", 3),
    "sigma_pnn_size": ("model.private=4", 4),
    "sigma_pnn_beta": ("model.beta_max=0.5 model.sigma=1", 2),
    "poe_figure1": ("vars.size=3 algo.max_iter=3", 5),
    "poe_training": ("algo.max_iter=3 model.estimate_z=false", 6),
}


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_each_experiment_runs_on_a_folder_with_sessions(name, tmp_path):
    for voice, session, take in np.ndindex(3, 5, 2):
        write_voice(
            tmp_path / f"voices/{voice}/{session}/{take}.wav", voice, 2 * session + take, 1.5
        )
    smaller, count = EXPERIMENTS[name]
    spkframe(
        f"+experiment={name}",
        "data.train=voices",
        "seed=0",
        "tracking=none",
        "hydra.sweep.dir=sweep",
        *smaller.split(),
        cwd=tmp_path,
    )
    table = rows(tmp_path / "sweep/comparison.csv")
    assert len(table) == count
    assert ("same_accuracy" in table[0]) == name.startswith("sigma")
    if name == "sigma_pnn_table2":
        assert [
            load(tmp_path / f"sweep/{job}/model.spk").model.kernels.means.shape[0]
            for job in range(3)
        ] == [96] * 3
