import pytest

from envgen import api
from envgen.errors import InputError, NoFitError
from tests.support.project import DESKTOP, manifest


def test_pick():
    pick = api.pick("torch==2.1.2", "torchaudio", os="centos-7", gpu=["V100"], python="3.11")
    assert pick.packages == {"torch": "2.1.2", "torchaudio": "2.1.2"}
    assert (pick.python, str(pick.build.cuda), pick.build.source.name) == ("3.11", "12.1", "pypi")


def test_failures_carry_findings():
    with pytest.raises(NoFitError) as caught:
        api.pick(os="centos-6", python="3.7")
    assert caught.value.findings[0].code == "glibc-too-old"
    with pytest.raises(InputError, match="Did you mean `jetpack`"):
        api.pick(jetpak="6.2")


def test_lock_and_check(pypi):
    pypi.add("six", "1.0")
    path = manifest(["six"], DESKTOP)
    assert [finding.code for finding in api.check(path)] == ["lock-stale"]
    result = api.lock(manifest=path)
    assert result.written
    assert result.record.targets["desktop"].solution.versions() == {"six": "1.0"}
    assert api.check(path) == []
