import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest


@pytest.fixture
def formats(shared):
    return shared / "formats"


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    """One file for a property test to write again and again."""
    return tmp_path_factory.mktemp("scratch") / "file"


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
