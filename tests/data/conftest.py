import pytest


@pytest.fixture
def formats(shared):
    return shared / "formats"


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    """One file for a property test to write again and again."""
    return tmp_path_factory.mktemp("scratch") / "file"
