"""Each call imports a small package afresh, as a new process would."""

import importlib
import sys

import numba
import pytest

from spkframe.numerics import compilation

SOURCES = {
    "constants": "SCALE = 2",
    "inner": "from numba import njit\n@njit\ndef shift(x): return x + 1",
    "outer": (
        "from spkframe.numerics.lanes import compiled\n"
        "from toy import inner\n"
        "from toy.constants import SCALE\n"
        "@compiled\n"
        "def work(x): return SCALE * inner.shift(x)"
    ),
}


@pytest.fixture
def call(tmp_path_factory, tmp_path, monkeypatch):
    """Installs the sources somewhere new; gives work(10), and whether it had to be compiled."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "numba"))
    monkeypatch.setenv("SPKFRAME_CACHE", str(tmp_path / "cache"))

    def install_and_call(**changes):
        package = tmp_path_factory.mktemp("site") / "toy"
        package.mkdir()
        for name, source in ({"__init__": ""} | SOURCES | changes).items():
            (package / f"{name}.py").write_text(source)
        monkeypatch.syspath_prepend(package.parent)
        work = importlib.import_module("toy.outer").work
        result = work(10)
        for name in ["toy", *(f"toy.{name}" for name in SOURCES)]:
            del sys.modules[name]
        return result, bool(work.stats.cache_misses)

    return install_and_call


def test_code_is_kept_until_anything_that_it_uses_changes(call):
    assert [call(), call()] == [(22, True), (22, False)]
    assert call(inner=SOURCES["inner"].replace("+", "-")) == (18, True)
    assert call(constants="SCALE = 3") == (33, True)
    assert call() == (22, False)


def test_damaged_code_is_compiled_again(call, tmp_path):
    call()
    (entry,) = (tmp_path / "numba/spkframe").iterdir()
    content = entry.read_bytes()
    entry.write_bytes(content[:500] + bytes(500) + content[1000:])
    assert [call(), call()] == [(22, True), (22, False)]


def test_any_writable_folder_serves_and_none_is_needed(call, tmp_path, monkeypatch, caplog):
    (tmp_path / "numba").touch()  # not even root can make a folder inside a file
    assert [call(), call()] == [(22, True), (22, False)]
    monkeypatch.setenv("SPKFRAME_CACHE", str(tmp_path / "numba/cache"))
    compilation._announce_no_folder.cache_clear()
    assert call() == (22, True)
    assert "set SPKFRAME_CACHE" in caplog.text
