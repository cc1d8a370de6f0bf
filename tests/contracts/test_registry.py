import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from helpers import install, json_lines, run, spkframe
from spkframe import load

TUTORIAL = Path(__file__).parents[2] / "docs/plugins.md"
EXAMPLE = ["frontend=bands", "init=medians", "model=student", "algo=part_em"]


def test_the_example_is_trained_swept_saved_and_reloaded(voices, tmp_path):
    pytest.importorskip("spkframe_example")
    assert run(f"data.train={voices}", *EXAMPLE, cwd=tmp_path)["accuracy"] > 0.7
    assert (
        load(tmp_path / "run/model.spk").identify(voices / "speaker2/0.wav").candidate == "speaker2"
    )
    sweep = [
        "-m",
        "hydra/launcher=joblib",
        "model.freedom=2,9",
        "hydra.sweep.dir=sweep",
        "tracking=none",
    ]
    spkframe(*EXAMPLE, *sweep, cwd=tmp_path)
    assert [load(tmp_path / f"sweep/{job}/model.spk").model.freedom for job in (0, 1)] == [2, 9]
    listing = json_lines(spkframe("plugins", "--json", cwd=tmp_path))
    assert {
        "group": "model",
        "name": "student",
        "package": "spkframe-example",
        "algorithms": ["em", "part_em"],
    } in listing


def test_the_tutorial_works_and_its_model_needs_its_plugin(voices, tmp_path):

    text = TUTORIAL.read_text()
    source, check = re.findall(r"```python\n(.*?)```", text, re.DOTALL)[:2]
    project = tomllib.loads(re.findall(r"```toml\n(.*?)```", text, re.DOTALL)[0])["project"]
    (module,) = project["entry-points"]["spkframe"].values()
    environment = install(tmp_path / "site", project["name"], module, source)
    subprocess.run([sys.executable, "-c", check], env=os.environ | environment, check=True)
    spkframe(
        "model=gaussian",
        f"data.train={voices}",
        "hydra.run.dir=run",
        "tracking=none",
        cwd=tmp_path,
        env=environment,
    )
    identify = ["identify", "run/model.spk", voices / "speaker2/0.wav", "--closed-set", "--json"]
    assert (
        json_lines(spkframe(*identify, cwd=tmp_path, env=environment))[0]["speaker"] == "speaker2"
    )
    assert module in spkframe(*identify, cwd=tmp_path, status=2).stderr


def test_broken_and_clashing_plugins_are_named_and_stop_nothing(tmp_path):
    hook = "import spkframe\n@spkframe.hookimpl\ndef spkframe_{}(): return {}\n"
    install(tmp_path / "site", "a-crash", "crash", "import a_missing_module")
    install(tmp_path / "site", "a-typo", "typo", hook.format("modles", "{}"))
    install(tmp_path / "site", "a-muddle", "muddle", hook.format("models", "{'mine': 3}"))
    clash = (
        hook.format("models", "{'gmm': Pmn(), 'big': Pmn(kernels=9)}")
        + "from spkframe_plugins.models.mixtures import Pmn"
    )
    environment = install(tmp_path / "site", "a-clash", "clash", clash)
    done = spkframe(
        "-m",
        "model=gmm,big",
        "tracking=none",
        "hydra.sweep.dir=sweep",
        cwd=tmp_path,
        env=environment,
    )
    for words in ("a-crash", "a_missing_module", "a-typo", "a-muddle", "model=gmm of a-clash"):
        assert words in done.stderr
    assert [load(tmp_path / f"sweep/{job}/model.spk").model.shared for job in (0, 1)] == [
        0,
        9,
    ]
