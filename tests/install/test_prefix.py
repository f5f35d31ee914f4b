import sys
from pathlib import Path

import pytest

from envgen.errors import InputError
from envgen.install.prefix import empty, installer_of, refuse_other_kind, refuse_to_empty
from tests.support.project import write


def holding(*names):
    for name in names:
        write(f"env/{name}", "")
    return Path("env").absolute()


@pytest.mark.parametrize(
    ("names", "installer"), [((), ""), (["pyvenv.cfg"], "pip"), (["conda-meta/history"], "conda")]
)
def test_what_may_be_changed(names, installer):
    assert installer_of(holding(*names)) == installer


@pytest.mark.parametrize(
    ("names", "said"),
    [
        (["thesis.tex"], "holds files"),
        (["bin/python3"], "a Python installation"),
        (["conda-meta/history", "pkgs/urls"], "base environment"),
    ],
)
def test_what_may_not(names, said):
    with pytest.raises(InputError, match=said):
        installer_of(holding(*names))


def test_envgen_does_not_remove_itself(monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(holding("pyvenv.cfg")))
    with pytest.raises(InputError, match="envgen itself"):
        installer_of(Path("env"))


def test_an_environment_of_another_kind_or_with_no_python():
    with pytest.raises(InputError, match=r"needs a conda environment.*--recreate"):
        refuse_other_kind(holding("pyvenv.cfg"), "conda", "3.11")
    with pytest.raises(InputError, match="does not run"):
        refuse_other_kind(holding(), "pip", "3.11")


@pytest.mark.parametrize("precious", ["project/envgen.toml", ".git/HEAD"])
def test_a_venv_that_was_made_of_a_project_is_not_emptied(precious):
    prefix = holding("pyvenv.cfg", precious)
    with pytest.raises(InputError, match="would delete"):
        refuse_to_empty(prefix, [prefix / "project"])


def test_emptying_follows_no_link():
    data, prefix = write("data/set", "x"), holding("pyvenv.cfg", "lib/a")
    (prefix / "data").symlink_to(data.parent.absolute())
    empty(prefix)
    assert (list(prefix.iterdir()), data.read_text()) == ([], "x")
