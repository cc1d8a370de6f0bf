import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60)
settings.load_profile("quick")
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_MODEL_CATALOG_URI="")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the corpora in ../shared")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["SPKFRAME_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def voices(tmp_path_factory):
    """A folder for each of fourteen synthetic speakers."""
    from helpers import write_voices

    return write_voices(tmp_path_factory.mktemp("voices"), [f"speaker{n}" for n in range(14)])


@pytest.fixture(scope="session")
def default_model(voices, tmp_path_factory):
    """The file of the default recipe trained on `voices`. Copy it before changing it."""
    import spkframe

    path = tmp_path_factory.mktemp("model") / "model.spk"
    spkframe.train(voices).save(path)
    return path


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves `folder` at `url` on loopback, and notes each connection."""
    folder, connections = tmp_path / "served", []
    folder.mkdir()
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(SimpleHTTPRequestHandler):
        def handle(self):
            connections.append(self.client_address)
            super().handle()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{http.server_port}"
        yield SimpleNamespace(folder=folder, url=url, connections=connections)
        http.shutdown()
