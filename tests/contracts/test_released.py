"""What users made with commit c2a953a: model files of format 1, and plugins that are unedited."""

import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import install, json_lines, spkframe
from spkframe import SpkframeError, load

FIXTURES = Path(__file__).parents[1] / "fixtures"
RECORDED = json.loads((FIXTURES / "format1.json").read_text())
SMALL_WITH_A_BACKGROUND = "format1-small_cohort.spk"
OBSERVER = runpy.run_path(str(FIXTURES / "observe.py"))


def flat(tree, path=()):
    if not isinstance(tree, dict | list):
        return {path: tree}
    items = tree.items() if isinstance(tree, dict) else enumerate(tree)
    return {key: leaf for name, item in items for key, leaf in flat(item, (*path, name)).items()}


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("name", RECORDED)
def test_format_1_gives_the_released_scores_and_thresholds(name, saved_again, tmp_path):
    path, expected = FIXTURES / name, RECORDED[name]
    if saved_again:
        load(path).save(path := tmp_path / name)
    if name == SMALL_WITH_A_BACKGROUND:
        expected = expected | {"thresholds": None, "enrolled_thresholds": None}
    assert flat(OBSERVER["observe"](path)) == {
        key: pytest.approx(value, rel=1e-4, abs=1e-3) if isinstance(value, float) else value
        for key, value in flat(expected).items()
    }


def test_a_small_group_with_a_background_no_longer_states_a_rate():
    model = load(FIXTURES / SMALL_WITH_A_BACKGROUND)
    assert model.info()["false_accept"] is None
    with pytest.raises(SpkframeError, match="retrain"):
        model.verify("voice1", OBSERVER["clip"](1))


@pytest.mark.parametrize(
    ("module", "settings", "checks"),
    [
        ("spkframe_gaussian", ["model=gaussian"], "check_model(Gaussian())"),
        (
            "spkframe_example",
            ["frontend=bands", "init=medians", "model=student", "algo=part_em"],
            "check_frontend(Bands()); check_initialiser(Medians()); check_model(Student());"
            "check_algorithm(PartEm(), Student())",
        ),
    ],
    ids=["tutorial", "example"],
)
def test_the_released_plugins_work(module, settings, checks, voices, tmp_path):
    site = shutil.copytree(FIXTURES / "released", tmp_path / "site")
    environment = install(site, module.replace("_", "-"), module)
    program = (
        f"import {module} as plugin; assert plugin.__file__.startswith({str(site)!r})\n"
        f"from {module} import *; from spkframe.testing import *; {checks}"
    )
    subprocess.run([sys.executable, "-c", program], env=os.environ | environment, check=True)
    run = [f"data.train={voices}", "hydra.run.dir=run", "tracking=none"]
    spkframe(*settings, *run, cwd=tmp_path, env=environment)
    identify = ["identify", "run/model.spk", voices / "speaker2/0.wav", "--json"]
    (decision,) = json_lines(spkframe(*identify, cwd=tmp_path, env=environment))
    assert decision["candidate"] == "speaker2"
