import pytest

from tests.support.conda import serve_forge


@pytest.fixture
def forge(server, pypi, monkeypatch):
    return serve_forge(server, monkeypatch)


@pytest.fixture
def arm_forge(server, pypi, monkeypatch):
    return serve_forge(server, monkeypatch, "linux-aarch64")
