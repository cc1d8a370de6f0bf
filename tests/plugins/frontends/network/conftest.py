import pytest

from networks import tiny_network
from spkframe import Recording, component
from spkframe.data.demo import speak


@pytest.fixture
def tiny(tmp_path):
    return component("frontend", "campplus", network=tiny_network(tmp_path / "tiny.onnx"))


@pytest.fixture(scope="session")
def utterance():
    return Recording(array=speak(1, 0, 2.0), rate=16_000)
