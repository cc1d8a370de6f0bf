import json
import struct
import subprocess
import sys
from dataclasses import make_dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

import spkframe
from spkframe import SpkframeError, Stored
from spkframe.base import stored
from spkframe.contracts import storage

FIXTURES = Path(__file__).parents[1] / "fixtures"


@given(st.data())
def test_a_cut_or_altered_file_is_refused(tmp_path_factory, data):
    content = (FIXTURES / "format1-sigma_pnn.spk").read_bytes()
    at, path = (
        data.draw(st.integers(0, len(content) - 1)),
        tmp_path_factory.getbasetemp() / "bad.spk",
    )
    path.write_bytes(
        content[:at]
        + data.draw(st.sampled_from([b"", bytes([content[at] ^ 0x55]) + content[at + 1 :]]))
    )
    with pytest.raises(SpkframeError, match="cannot load"):
        spkframe.load(path)


def test_foreign_newer_and_boastful_files_are_refused(tmp_path, monkeypatch):
    path, header = (
        tmp_path / "a.spk",
        json.dumps({"0": {"dtype": "F32", "shape": [2**40], "data_offsets": [0, 2**42]}}),
    )
    path.write_bytes(struct.pack("<Q", len(header)) + header.encode())
    with pytest.raises(SpkframeError, match="truncated"):
        spkframe.load(path)
    save_file({"weights": np.ones(3)}, path)
    with pytest.raises(SpkframeError, match="not a spkframe model"):
        spkframe.load(path)
    with monkeypatch.context() as future:
        future.setattr(storage, "FORMAT", storage.FORMAT + 1)
        storage.write(path, {})
    with pytest.raises(SpkframeError, match="upgrade spkframe"):
        spkframe.load(path)


def test_a_file_can_name_only_registered_classes(tmp_path, monkeypatch):
    monkeypatch.setattr(
        storage,
        "flatten",
        lambda *_: {"type": "os.mkdir", "fields": {"path": str(tmp_path / "ran")}},
    )
    storage.write(tmp_path / "a.spk", None)
    with pytest.raises(SpkframeError, match=r"os\.mkdir; install"):
        spkframe.load(tmp_path / "a.spk")
    assert not (tmp_path / "ran").exists()


def stored_class(module, name, **namespace):
    namespace["__module__"] = module
    return make_dataclass(name, ["value"], bases=(Stored,), namespace=namespace)


def test_namesakes_in_one_package_each_load_as_themselves(tmp_path):
    first, second = (stored_class(f"twins.{module}", "Twin") for module in "ab")
    storage.write(tmp_path / "a.spk", (first(1), second(2)))
    assert storage.read(tmp_path / "a.spk") == (first(1), second(2))


def test_a_class_may_move_or_keep_an_old_name(tmp_path):
    old = stored_class("mover.old", "Before")
    storage.write(tmp_path / "a.spk", old(1))
    del stored._classes["mover.Before"]
    new = stored_class("mover.new", "After", stored_as="mover.Before")
    assert storage.read(tmp_path / "a.spk") == new(1)
    stored_class("mover.other", "Before")
    with pytest.raises(SpkframeError, match=r"could be mover\.new\.After or mover\.other"):
        storage.read(tmp_path / "a.spk")


def test_loading_knows_every_class_that_training_can_store():
    program = """
import spkframe
from spkframe.base.stored import _classes
known = {*_classes}
spkframe.train, spkframe.new, spkframe.embed, spkframe.diarise
print(*sorted({*_classes} - known))
"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert done.stdout.split() == []
