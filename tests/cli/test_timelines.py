"""The verbs that sort speech by voice, as users call them."""

import csv
import io
import json
import shutil
import subprocess

import numpy as np
import pytest
import soundfile

import spkframe
from helpers import COMMAND, write_voice
from networks import real_network, tiny_network
from spkframe.cli import parsing
from spkframe.cli.verbs import editing, timelines  # noqa: F401 (registers them)
from spkframe.data.corpus import read_corpus
from spkframe.data.demo import speak
from spkframe.data.rttm import read_rttm

RATE = 16_000


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        assert parsing.run([*map(str, arguments)]) == status
        return capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """An empty model whose network is too weak to count voices, but needs no download."""
    folder = tmp_path_factory.mktemp("tiny")
    spkframe.new(network=tiny_network(folder / "tiny.onnx")).save(folder / "tiny.spk")
    return folder / "tiny.spk"


def test_turns_are_in_the_files_time_and_silence_is_nobodys(command, tiny, tmp_path):
    silence = np.zeros(3 * RATE)
    soundfile.write("talk.wav", np.concatenate([silence, speak(0, 0, 4), silence]), RATE)
    found = json.loads(
        command("diarize", "talk.wav", "--model", tiny, "--speakers=1", "--json").out
    )
    (turn,) = found["turns"]
    assert (turn["start"], turn["end"], found["seconds"]) == pytest.approx((3, 7, 10), abs=0.4)
    assert found["talk_time"] == {"Speaker 1": pytest.approx(turn["end"] - turn["start"])}
    model = spkframe.load(tiny)
    (part,) = model.diarise(spkframe.Recording(tmp_path / "talk.wav", 2, 9), speakers=1)
    assert part[:2] == pytest.approx((3, 7), abs=0.4)
    assert not model.diarise(silence, rate=RATE).turns
    assert "Talk time" in command("diarise", "talk.wav", "--model", tiny, "--out", "a.vtt").out
    printed = command("diarise", "talk.wav", "--model", tiny, "--format", "vtt").out
    assert printed == (tmp_path / "a.vtt").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("diarise a.wav --out a.wav --format srt", "a.wav exists"),
        ("diarise a.wav --out none/a.srt", "no folder none"),
        ("diarise a.wav --json --format srt", "choose one"),
        ("diarise a.wav --speakers 0", "1 or more"),
        ("diarise none.wav", "cannot read none.wav: no such file"),
        ("diarise .", "one recording at a time, not 2"),
        ("group none.wav", "none of these can be used, such as none.wav"),
    ],
)
def test_mistakes_name_their_remedy(command, tiny, tmp_path, arguments, message):
    for name in "ab":
        write_voice(tmp_path / f"{name}.wav", 0, 0, 0.5)
    with pytest.raises(spkframe.SpkframeError, match=message):
        command(*arguments.split(), "--model", tiny)


@pytest.mark.parametrize("verb", ["diarise", "group", "audit"])
def test_an_offline_model_is_refused(command, default_model, verb):
    with pytest.raises(spkframe.SpkframeError, match="spkframe new"):
        command(verb, ".", "--model", default_model)


def test_a_manifest_is_read_back_wherever_it_is_put(command, tiny, tmp_path):
    files = [write_voice(tmp_path / name, 0, 0, 1) for name in ("=1+1.wav", "a, b.wav", " ~é.wav")]
    (tmp_path / "bad.wav").write_text("no audio")
    done = command("group", ".", "--model", tiny, status=2)
    assert "Left out bad.wav" in done.err
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/all.csv").write_text(done.out, "utf-8")
    command("group", *files, "--model", tiny, "--out", "all.csv")
    for manifest in (tmp_path / "all.csv", tmp_path / "elsewhere/all.csv"):
        listed = {(each.recording.path, each.speaker) for each in read_corpus(manifest)}
        assert listed == {(file, "Speaker 1") for file in files}
        assert not any(
            row[0][0] in "=+-@" for row in csv.reader(manifest.read_text("utf-8").splitlines())
        )


def test_a_pipe_is_answered_while_it_is_open(default_model):
    soundfile.write(file := io.BytesIO(), speak(2, 9, 3), RATE, format="WAV")
    arguments = [*COMMAND, "identify", default_model, "-", "--json"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        job.stdin.write(file.getvalue()[:62_000])
        job.stdin.flush()
        assert json.loads(job.stdout.readline())["end"] < 2
        rest, _ = job.communicate(file.getvalue()[62_000:])
    last = json.loads(rest.splitlines()[-1])
    assert (job.returncode, last["speaker"], last["end"]) == (0, "speaker2", 3)


@pytest.fixture
def people(shared):
    """The files of three readers."""
    real_network()
    folders = sorted((shared / "data/chapters/audio").iterdir())
    return [own for folder in folders if len(own := sorted(folder.glob("*/*.flac"))) >= 9][:3]


def test_a_guest_is_named_once(command, people, shared, tmp_path):
    def take(path):
        return np.resize(soundfile.read(path)[0], 5 * RATE)

    music = take(shared / "data/sounds/music/home.opus")
    for name, first in (("monday", 0), ("friday", 2)):
        turns = [take(own[first + n]) for n in (0, 1) for own in people]
        soundfile.write(f"{name}.wav", np.concatenate([*turns, music]), RATE)
    spkframe.new().enrol("Speaker 1", people[0][4:8]).save("team.spk")
    command("diarise", "monday.wav", "--model", "team.spk", "--out", "monday.rttm")
    turns = read_rttm(tmp_path / "monday.rttm")["monday"][0]

    def heard(turns):
        return [{who for a, b, who in turns if a < at + 4 and b > at + 1} for at in range(0, 35, 5)]

    assert heard(turns) == [{"Speaker_1"}, {"Speaker_2"}, {"Speaker_3"}] * 2 + [set()]
    command(
        "enrol", "team.spk", "Cy", "monday.wav", "--rttm", "monday.rttm", "--label", "Speaker 3"
    )
    found = spkframe.diarise("friday.wav", model=spkframe.load("team.spk"))
    assert heard(found) == [{"Speaker 1"}, {"Speaker 2"}, {"Cy"}] * 2 + [set()]


def test_an_archive_is_sorted_enrolled_and_audited(command, people, tmp_path):
    for name, own in zip(("Ann", "Bob", "Cy"), people, strict=True):
        (tmp_path / "voices" / name).mkdir(parents=True)
        for number, file in enumerate(own[:5]):
            samples, rate = soundfile.read(file, 4 * RATE)
            soundfile.write(f"voices/{name}/{name}{number}.wav", samples, rate)
    command("group", "voices", "--out", "sorted.csv")
    pairs = {(each.speaker, each.recording.path.parent.name) for each in read_corpus("sorted.csv")}
    assert pairs == {("Speaker 1", "Ann"), ("Speaker 2", "Bob"), ("Speaker 3", "Cy")}
    model = spkframe.new().enrol("sorted.csv").rename("Speaker 2", "Bob")
    assert list(spkframe.group(people[1][5:8], model=model).speakers) == ["Bob"]

    shutil.move("voices/Ann/Ann0.wav", "voices/Bob")
    (tmp_path / "voices/C. Y").mkdir()
    for number in (0, 1):
        shutil.move(f"voices/Cy/Cy{number}.wav", "voices/C. Y")
    before = {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*")}
    pair, moved = map(json.loads, command("audit", "voices", "--json").out.splitlines())
    assert set(pair["speakers"]) == {"Cy", "C. Y"}
    assert (moved["path"][-8:], moved["speaker"], moved["candidate"]) == ("Ann0.wav", "Bob", "Ann")
    assert before == {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*")}
