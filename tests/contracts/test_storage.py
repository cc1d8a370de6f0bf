import json
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

import spkframe
from spkframe import SpkframeError
from spkframe.contracts import storage
from spkframe.data.demo import speak

FIXTURES = Path(__file__).parents[1] / "fixtures"


def clip(voice, take=9, seconds=3.0):
    return speak(voice, take, seconds), 16_000


@pytest.mark.parametrize("name", ["voiceprint", "sigma_pnn", "map", "poe_linear", "schmm"])
def test_models_of_format_1_still_open(name):
    model = spkframe.load(FIXTURES / f"format1-{name}.spk")
    assert model.identify(clip(1), closed_set=True).speaker == "voice1"
    if name in ("voiceprint", "sigma_pnn", "map"):
        assert (
            model.enrol("new", clip(20, 0, 8)).identify(clip(20), closed_set=True).speaker == "new"
        )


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
        future.setattr(storage, "FORMAT", 2)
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
