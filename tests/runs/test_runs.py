import csv
import json
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
import soundfile

from helpers import QUICK, json_lines, run, spkframe, write_voice, write_voices
from spkframe import load
from spkframe.base.stored import digest

AWKWARD = ["007", "=1+1", "<img src=x>", "José, Jr. (2)", "李 [x] $y$"]


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_demonstration_says_that_it_is_synthetic(tmp_path):
    printed = spkframe("tracking=none", cwd=tmp_path).stdout
    (folder,) = tmp_path.glob("outputs/*")
    figures = json.loads((folder / "metrics.json").read_text())
    assert "voice01, voice02" in printed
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
    assert load(tmp_path / "run/model.spk").state.gallery.frames.sum() == figures["frames"]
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
        ("tracking.uri=localhost:5000", "http://HOST:PORT"),
        ("-m seed=0,1 tracking.uri=mlruns", "sqlite:///mlflow.db"),
        ("-m hydra/sweeper=optuna hydra.sweeper.storage=sqlite:///a.db", "hydra.sweeper.storage"),
        ("data.conditions=[nose]", "did you mean noise?"),
        ("-cp . -cn missing", "give a run's .hydra"),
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
    message = spkframe("data.train=voices", cwd=tmp_path, status=2).stderr
    assert all(text in message for text in ("empty.wav", "text.mp3", "data.skip_unreadable=true"))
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
    kept.replace(tmp_path / "run/model.spk")  # it is now older than the run's other files
    run(*QUICK, cwd=tmp_path)
    (kept,) = tmp_path.glob("run/model.*.spk")
    assert "Ann" in load(kept).speakers


def test_a_saved_config_gives_the_same_model_again(voices, tmp_path):
    shutil.copytree(voices, tmp_path / "voices")
    sizes = ["model.shared=3", f"model.private={[1, 2] * 7}".replace(" ", ""), "seed=3"]
    first = run("data.train=voices", "model=sigma_pnn", *sizes, QUICK[-1], cwd=tmp_path)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    for flags in ("--config-dir {} --config-name config", "-cp {} -cn config"):
        again = run(*flags.format("../run/.hydra").split(), cwd=elsewhere)
        assert again["log_likelihood"] == first["log_likelihood"]
        assert digest(load(elsewhere / "run/model.spk").model) == digest(
            load(tmp_path / "run/model.spk").model
        )
    changed = spkframe("-cp", "run/.hydra", "model=pmn", "--cfg", "job", cwd=tmp_path).stdout
    assert "model: pmn" in changed and "seed: 3" in changed and "beta_max" not in changed
