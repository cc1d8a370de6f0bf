"""The verbs that need no model of the user's, as they start from the pretrained one."""

import os
from argparse import Namespace
from pathlib import Path
from typing import Any

import spkframe
from spkframe.base.errors import require
from spkframe.base.files import locked
from spkframe.cli.output import FAILED, REJECTED, print_decisions, say, warn_if_closed
from spkframe.cli.parsing import verb
from spkframe.recognition.recogniser import load

ARGUMENTS: dict[str, dict[str, Any]] = {
    "model": {"type": Path, "help": "the file to make, such as family.spk"},
    "--network": {"metavar": "FILE", "help": "a WeSpeaker or 3D-Speaker export, in place of CAM++"},
    "--background": {
        "metavar": "CORPUS",
        "help": "other people's voices to learn thresholds from; another network needs them",
    },
    "a": {"help": "a recording"},
    "b": {"help": "another"},
    "--model": {"type": Path, "help": "use the network and background of a model that new made"},
}


@verb("model --json --network --background", own=ARGUMENTS)
def new(given: Namespace) -> None:
    """Make a pretrained model of no speakers, ready to enrol them. It never replaces a file."""
    path = given.model.expanduser()
    _require_free(path)
    require(path.parent.is_dir(), f"there is no folder {path.parent}; make it first")
    recogniser = spkframe.new(network=given.network, background=given.background)
    with locked(path):
        _require_free(path)
        recogniser.save(path)
    record = {"model": str(path), "speakers": 0, "closed_set": recogniser.closed_set_reason}
    say(given, record, f"Made {path}. Add people with: spkframe enrol {path} NAME AUDIO")
    warn_if_closed(recogniser)


@verb("a b --json --false-accept --model", own=ARGUMENTS)
def compare(given: Namespace) -> int:
    """Tell whether two recordings are of one person. The status is 0 only if they are."""
    model = given.model and load(given.model)
    decision = spkframe.compare(given.a, given.b, false_accept=given.false_accept, model=model)
    print_decisions([decision], given.json, "the same person as {}", "not the same person as {}")
    return FAILED if decision.reason == "unreadable" else 0 if decision else REJECTED


def _require_free(path: Path) -> None:
    require(not os.path.lexists(path), f"{path} exists; choose another name, or delete it first")
