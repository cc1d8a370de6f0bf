import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from helpers import json_lines, spkframe, write_voice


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


def test_the_installed_command_is_the_same_program(tmp_path):

    script = subprocess.run(
        [Path(sys.executable).with_name("spkframe"), "plugins"], capture_output=True, text=True
    )
    assert script.stdout == spkframe("plugins", cwd=tmp_path).stdout
    assert "algo=cd" in script.stdout
