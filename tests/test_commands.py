import csv
import json
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import soundfile

from helpers import QUICK, json_lines, run, spkframe, write_voice, write_voices
from spkframe import load

AWKWARD = ["007", "=1+1", "<img src=x>", "José, Jr. (2)", "李 [x] $y$"]


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_demonstration_says_that_it_is_synthetic(tmp_path):
    printed = spkframe("tracking=none", cwd=tmp_path).stdout
    (folder,) = tmp_path.glob("outputs/*")
    figures = json.loads((folder / "metrics.json").read_text())
    assert "synthetic" in printed and "95% interval" in printed and folder.name in printed
    assert figures["synthetic"] and figures["accuracy"] > 0.9
    assert {
        "trials",
        "iterations",
        "log_likelihood",
        "eer",
        "min_dcf",
        "detection_rate",
        "strangers_let_in",
    } <= figures.keys()


def test_a_folder_is_held_out_then_trained_on_whole(voices, tmp_path):
    figures = run(f"data.train={voices}", *QUICK, cwd=tmp_path)
    predictions, matrix = (
        rows(tmp_path / "run/predictions.csv"),
        np.load(tmp_path / "run/scores.npz"),
    )
    assert (figures["trials"], figures["protocol"], figures["crosses_sessions"]) == (
        14,
        "held out whole files",
        False,
    )
    assert figures["accuracy"] == np.mean(
        [row["speaker"] == row["predicted"] for row in predictions]
    )
    assert [row["predicted"] for row in predictions] == matrix["speakers"][
        matrix["scores"].argmax(1)
    ].tolist()
    assert load(tmp_path / "run/model.spk").enrolled.sum() == figures["frames"]
    assert "another day will be worse" in (tmp_path / "run/report.html").read_text()


def test_vectors_get_the_likelihood_of_their_own_units(tmp_path):
    rng = np.random.default_rng(0)
    for name, centre in [("a", 1e9), ("b", 1e9 + 50)]:
        (tmp_path / name).mkdir()
        np.save(tmp_path / name / "all.npy", rng.normal(centre, 10, (20_000, 3)))
    (tmp_path / "all.csv").write_text("path,speaker\na/all.npy,a\nb/all.npy,b\n")
    figures = run(
        "data.train=all.csv",
        "frontend=precomputed",
        "model=gmm",
        "model.kernels=1",
        "data.folds=3",
        cwd=tmp_path,
    )
    assert figures["log_likelihood"] == pytest.approx(
        -1.5 * np.log(2 * np.pi * np.e * 100), abs=0.03
    )
    assert (figures["accuracy"], figures["trials"]) == (1, 6)


def test_awkward_names_and_paths_stay_text(tmp_path):
    folder = write_voices(tmp_path / "voix (é), l'été = #1 & 中文", AWKWARD)
    assert run(f"data.train={folder}", *QUICK, cwd=tmp_path, folder="ré,sult (1)")["accuracy"] == 1
    out = tmp_path / "ré,sult (1)"
    assert {row["speaker"] for row in rows(out / "predictions.csv")} == {*AWKWARD, "'=1+1"} - {
        "=1+1"
    }
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed((out / "report.html").read_text(encoding="utf-8"))
    assert set(AWKWARD) <= set(texts) and not {"img", "script", "link"} & set(tags)
    named = json_lines(
        spkframe("identify", out / "model.spk", folder / AWKWARD[4], "--json", cwd=tmp_path)
    )
    assert [each["speaker"] for each in named] == [AWKWARD[4]] * 4


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ("model=gmmm", "did you mean gmm?"),
        ("model=gmm model.kernel=3", "did you mean kernels?"),
        ("model=gmm +model.nope=1", "choose from"),
        ("modle=gmm", "did you mean model?"),
        ("+nope=1", "choose from"),
        ("data.trian=x", "did you mean train?"),
        ("model=gmm model.kernels=many", "model.kernels"),
        ("model=gmm model.kernels=1000000", "from 1 to 16384"),
        ("model=gmm model.covariance=ful", "did you mean full?"),
        ("model=pmn model.weight_floor=0.5", "below 1/32"),
        ("model=poe algo=gem data.train=missing", "use algo=cd"),
        ("model=pmn algo=gem engine=torch", "algo=em"),
        ("model=gmm,pmn", "add -m"),
        ("open_set.false_accept=5", "such as 0.05"),
        ("data.train=", "is empty"),
        ("data.train=missing", "check the path"),
        ("data.folds=colour", "needs a column"),
        ("data.background=https://127.0.0.1:9/a.zip", "data.background_sha256"),
        ("experiment=pmn_table1", "+experiment="),
        ("+experiment=pmn_tabel1", "did you mean pmn_table1?"),
        ("+experiment=pmn_table2 tracking=none", "needs 50 speakers"),
        ("identfy model.spk", "--help"),
        ("info missing.spk", "give the model.spk"),
    ],
)
def test_a_mistake_gets_one_line_with_the_remedy(arguments, remedy, tmp_path):
    (line,) = spkframe(*arguments.split(), cwd=tmp_path, status=2).stderr.splitlines()
    assert remedy in line


def test_unreadable_files_are_all_named_and_skipped_only_on_request(voices, tmp_path):
    corpus = shutil.copytree(voices, tmp_path / "voices")
    (corpus / "speaker1/empty.wav").touch()
    (corpus / "speaker9/text.mp3").write_text("not audio " * 50)
    soundfile.write(
        corpus / "speaker2/phone.wav", soundfile.read(corpus / "speaker2/0.wav")[0][::2], 8000
    )
    message = spkframe("data.train=voices", cwd=tmp_path, status=2).stderr
    assert all(
        text in message
        for text in ("empty.wav", "text.mp3", "narrow-band", "data.skip_unreadable=true")
    )
    assert (
        run("data.train=voices", "data.skip_unreadable=true", *QUICK, cwd=tmp_path)["trials"] == 14
    )


def test_leaks_strangers_and_mute_speakers_are_caught(tmp_path):
    write_voices(tmp_path / "train", ["a", "b"])
    shutil.copy(tmp_path / "train/a/0.wav", write_voice(tmp_path / "copy/a/other name.wav", 0, 9))
    write_voice(tmp_path / "unknown/c/0.wav", 5, 0)
    assert (
        "other name.wav"
        in spkframe("data.train=train", "data.test=copy", cwd=tmp_path, status=2).stderr
    )
    assert (
        "not in data.train: c"
        in spkframe("data.train=train", "data.test=unknown", cwd=tmp_path, status=2).stderr
    )
    soundfile.write(write_voice(tmp_path / "train/mute/0.wav", 0, 0), np.zeros(16_000), 16_000)
    assert "no usable speech of mute" in spkframe("data.train=train", cwd=tmp_path, status=2).stderr


def test_the_cache_is_used_and_notices_changes(tmp_path):
    write_voices(tmp_path / "voices", ["a", "b"])

    def likelihood(*more):
        spkframe(
            "data.train=voices",
            "tracking=none",
            "hydra.run.dir=run",
            *QUICK,
            *more,
            cwd=tmp_path,
            env={"SPKFRAME_CACHE": "cache"},
        )
        files = {(file, file.stat().st_ino) for file in tmp_path.glob("cache/features/*.frames")}
        return json.loads((tmp_path / "run/metrics.json").read_text())["log_likelihood"], files

    first = likelihood()
    assert likelihood() == likelihood("data.cache=false") == first
    assert likelihood("frontend.cepstra=19")[0] != first[0]
    write_voice(tmp_path / "voices/a/0.wav", 7, 0)  # of the same size
    changed = likelihood()[0]
    assert first[0] != changed == likelihood("data.cache=false")[0]


def test_the_verbs(default_model, tmp_path):
    shutil.copy(default_model, tmp_path / "m.spk")
    for name, voice in [("known", 3), ("new", 20)]:
        write_voice(tmp_path / f"{name}.wav", voice, 9)
    soundfile.write(tmp_path / "silent.wav", np.zeros(16_000), 16_000)

    def command(text, status=0):
        return spkframe(*text.split(), cwd=tmp_path, status=status)

    found = json_lines(
        command("identify m.spk missing.wav known.wav silent.wav --json --top 2", status=2)
    )
    assert [(each["speaker"], each["reason"]) for each in found] == [
        (None, "unreadable"),
        ("speaker3", None),
        (None, "no_speech"),
    ]
    assert found[1]["score"] > found[1]["threshold"] and len(found[1]["ranking"]) == 2
    assert (
        "unknown, nearest speaker" in command("identify m.spk new.wav --false-accept 0.01").stdout
    )
    assert "unknown" not in command("identify m.spk new.wav --closed-set").stdout
    assert len(command("identify m.spk known.wav --window 1").stdout.splitlines()) == 3
    assert "accepted" in command("verify m.spk speaker3 known.wav").stdout
    assert "rejected" in command("verify m.spk speaker8 known.wav", status=1).stdout
    assert "speaker's name" in command("enrol m.spk known.wav new.wav", status=2).stderr
    assert "speaker3 is enrolled" in command("enrol m.spk Speaker3 new.wav", status=2).stderr
    assert (
        "nobody could pass"
        in command("identify m.spk known.wav --false-accept 0.0001", status=2).stderr
    )
    command("enrol m.spk Ann new.wav")
    assert "new.wav: Ann" in command("identify m.spk new.wav").stdout
    assert "Shared kernels" in command("remove m.spk speaker3").stdout
    speakers = json_lines(command("info m.spk --json"))[0]["speakers"]
    assert "Ann" in speakers and "speaker3" not in speakers
    assert b"speaker3" not in (tmp_path / "m.spk").read_bytes()
    assert "identify threshold" in command("info m.spk").stdout


@pytest.mark.parametrize("asks_for_help", [True, False])
def test_help_and_identify_import_nothing_slow(default_model, voices, asks_for_help, tmp_path):
    arguments = (
        ["--help"] if asks_for_help else ["identify", default_model, voices / "speaker1/0.wav"]
    )
    done = spkframe(*arguments, cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"mlflow", "numba", "matplotlib", "torch", "distributed", "scipy"}
    assert ("hydra" in imported) == asks_for_help
    assert "sigma_pnn" in done.stdout if asks_for_help else "speaker1" in done.stdout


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
    assert all(
        (tmp_path / "sweep" / name).stat().st_size for name in ("comparison.png", "convergence.png")
    )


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


def test_the_installed_command_is_the_same_program(tmp_path):

    script = subprocess.run(
        [Path(sys.executable).with_name("spkframe"), "plugins"], capture_output=True, text=True
    )
    assert script.stdout == spkframe("plugins", cwd=tmp_path).stdout
    assert "algo=cd" in script.stdout


def test_a_table_of_vectors_is_trained_on_and_then_used(tmp_path):
    rng = np.random.default_rng(0)
    lines = [
        f"{n},{name},{rng.normal(centre):.4f},{rng.normal():.4f}"
        for n, (name, centre) in enumerate([("a", 0), ("b", 9)] * 40)
    ]
    (tmp_path / "train.csv").write_text("\n".join(["sample_id,label,x,y", *lines]))
    (tmp_path / "new.csv").write_text("x;y\n0,5;0\n8,5;0\n")
    (tmp_path / "swapped.csv").write_text("y,x\n0,9\n")
    (line,) = spkframe("data.train=train.csv", cwd=tmp_path, status=2).stderr.splitlines()
    assert "frontend=precomputed" in line
    run("data.train=train.csv", "frontend=precomputed", *QUICK, cwd=tmp_path)
    named = json_lines(spkframe("identify", "run/model.spk", "new.csv", "--json", cwd=tmp_path))
    assert [each["speaker"] for each in named] == ["a", "b"]
    assert (
        "order: x, y"
        in spkframe("identify", "run/model.spk", "swapped.csv", cwd=tmp_path, status=2).stderr
    )


def test_running_again_keeps_a_model_that_was_enrolled_into(tmp_path):
    for _ in range(2):
        run(*QUICK, cwd=tmp_path)
    spkframe("enrol", "run/model.spk", "Ann", write_voice(tmp_path / "a.wav", 20, 0), cwd=tmp_path)
    run(*QUICK, cwd=tmp_path)
    (kept,) = tmp_path.glob("run/model.*.spk")
    assert "Ann" in load(kept).speakers
