import hashlib
import socket
from dataclasses import replace
from pathlib import Path

import onnx
import pytest
from numpy.testing import assert_array_equal

from networks import tiny_network
from spkframe import SpkframeError, component, lookup
from spkframe.base.files import cache_folder
from spkframe_plugins.frontends.network import finding, loading


@pytest.fixture(autouse=True)
def nothing_at_hand(tmp_path, monkeypatch):
    monkeypatch.setenv("SPKFRAME_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("SPKFRAME_NETWORK", raising=False)


@pytest.fixture
def default(server, monkeypatch):
    """The default front-end, with a tiny network on loopback in the place of CAM++."""
    path = Path(tiny_network(server.folder / "default.onnx", seed=7))
    monkeypatch.setattr(finding, "URL", f"{server.url}/{path.name}")
    monkeypatch.setattr(finding, "SHA256", hashlib.sha256(path.read_bytes()).hexdigest())
    monkeypatch.setattr(finding, "DEFAULT_PROBE", loading.load(path, exact=False).probe)
    return lookup("frontend", "campplus")


def refusal(frontend):
    with pytest.raises(SpkframeError) as caught:
        frontend.fit([])
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_the_default_is_fetched_once_and_again_if_damaged(default, server, utterance):
    frames = default.fit([]).frames(utterance)
    assert len(server.connections) == 1
    kept = cache_folder("networks") / "campplus.onnx"
    kept.write_bytes(kept.read_bytes()[:-1])
    assert_array_equal(default.frames(utterance), frames)
    assert len(server.connections) == 2


def test_a_wrong_download_is_not_kept(default, server):
    tiny_network(server.folder / "default.onnx", seed=8)
    assert "SHA-256" in refusal(default)
    assert not [*cache_folder("networks").glob("*.onnx")]


def test_offline_one_line_says_what_to_fetch_and_how_to_name_it(default, server, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr(finding, "URL", f"http://127.0.0.1:{deaf.getsockname()[1]}/n.onnx")
        assert finding.URL in refusal(default) and "SPKFRAME_NETWORK" in refusal(default)
        monkeypatch.setenv("SPKFRAME_NETWORK", str(server.folder / "default.onnx"))
        assert default.fit([]).network is None


def test_the_variable_must_name_the_default(default, server, tiny, monkeypatch):
    for path, cause in [(tiny.network, "is not CAM++"), ("gone.onnx", "no such file")]:
        monkeypatch.setenv("SPKFRAME_NETWORK", path)
        assert cause in refusal(default) and "SPKFRAME_NETWORK" in refusal(default)
    assert not server.connections


def test_a_model_of_a_copy_of_the_default_works_without_that_copy(default, tmp_path, utterance):
    copy = tiny_network(tmp_path / "copy.onnx", seed=7, comment="other bytes")
    fitted = replace(default, network=copy).fit([])
    frames = fitted.frames(utterance)
    Path(copy).unlink()
    assert_array_equal(fitted.frames(utterance), frames)


def test_only_the_default_has_a_background(default, server, tiny):
    assert default.background() and not tiny.background() and not tiny.fit([]).background()
    assert replace(default, network=str(server.folder / "default.onnx")).background()


def test_a_moved_network_is_found_and_a_changed_one_refused(tmp_path, monkeypatch, utterance):
    monkeypatch.chdir(tmp_path)
    fitted = component("frontend", "campplus", network=tiny_network("n.onnx")).fit([])
    monkeypatch.chdir(tmp_path.parent)
    frames = fitted.frames(utterance)
    moved = (tmp_path / "n.onnx").rename(tmp_path / "moved.onnx")
    assert "n.onnx" in refusal(fitted) and "SPKFRAME_NETWORK" in refusal(fitted)
    for other in ({"seed": 1}, {"dims": 16}):
        tiny_network(tmp_path / "n.onnx", **other)
        assert "not the one that made the model" in refusal(fitted)
    monkeypatch.setenv("SPKFRAME_NETWORK", str(moved))
    assert_array_equal(fitted.frames(utterance), frames)
    assert moved in fitted.depends_on()


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        ({"framework": "nemo"}, "features of 'nemo'"),
        ({"framework": None}, "no framework"),
        ({"framework": "a\nb"}, "features of"),
        ({"sample_rate": 8000}, "8000"),
        ({"feature_normalize_type": "per_feature"}, "per_feature"),
    ],
)
def test_a_network_of_other_features_is_refused(tiny, metadata, cause):
    tiny_network(tiny.network, **metadata)
    assert cause in refusal(tiny) and "WeSpeaker or 3D-Speaker" in refusal(tiny)


def test_a_damaged_network_is_refused(tiny, tmp_path):
    path = Path(tiny.network)
    whole, unknown, infinite = path.read_bytes(), onnx.load(path), onnx.load(path)
    unknown.graph.node[1].op_type = "Unheard"
    infinite.graph.initializer[1].raw_data = b"\xff" * len(infinite.graph.initializer[1].raw_data)
    graphs = unknown.SerializeToString(), infinite.SerializeToString()
    for content in (b"", b"<html>Sign in</html>", whole[: len(whole) // 2], *graphs):
        path.write_bytes(content)
        assert "is damaged" in refusal(tiny)
    assert "not a file" in refusal(replace(tiny, network=str(tmp_path)))


def test_a_damaged_or_unwritable_cache_changes_nothing(tiny, utterance, monkeypatch):
    frames = tiny.frames(utterance)
    (prepared,) = cache_folder("graphs").iterdir()
    whole = prepared.read_bytes()
    prepared.write_bytes(whole[:5000] + bytes(5000) + whole[10_000:])
    for cache in (prepared.parents[1], prepared / "under a file"):
        monkeypatch.setenv("SPKFRAME_CACHE", str(cache))
        loading._load.cache_clear()
        assert_array_equal(tiny.frames(utterance), frames)
    assert prepared.read_bytes() == whole
