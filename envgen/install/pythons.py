"""Finding the Python that a venv is made from."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from envgen import process
from envgen.errors import InputError, NoFitError, OutsideError
from envgen.findings import Finding
from envgen.net.mirrors import uv_binary

_SECONDS = 60
# For any Python 3. The wheels are those that `venv` would install, where the system has them.
_QUESTION = """
import glob, json, os, sys, sysconfig
bundled = os.path.join(sysconfig.get_path("stdlib"), "ensurepip", "_bundled")
folder = sysconfig.get_config_var("WHEEL_PKG_DIR") or bundled
suffix = "t" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""
wheels = sorted(glob.glob(os.path.join(folder, "*.whl")))
in_venv = sys.prefix != sys.base_prefix
program = os.path.realpath(sys.executable) if in_venv else sys.executable
print(json.dumps([program, "%d.%d" % sys.version_info[:2] + suffix, wheels]))
"""


@dataclass(frozen=True, slots=True)
class Python:
    program: Path  # not a venv's link to it, which may go away
    version: str
    bundled: tuple[Path, ...]


def ask(program: str | Path) -> Python | None:
    """`None` if it does not run, as pyenv's shim of a version that is not active."""
    try:
        said = process.run([program, "-I", "-B", "-c", _QUESTION], timeout=_SECONDS).checked()
        executable, number, wheels = json.loads(said.stdout.splitlines()[-1])
    except (OutsideError, ValueError, IndexError, TypeError):
        return None
    return Python(Path(executable), number, tuple(map(Path, wheels)))


def find_python(wanted: str, named: str = "", *, of_system: bool = False) -> Python:
    """`of_system` puts the system's own first, since only that one sees the system's packages."""
    if named:
        return _named(wanted, f"python{named}" if re.fullmatch(r"3\.\d+t?", named) else named)
    for candidate in _candidates(wanted, of_system):
        if (found := ask(candidate)) and found.version == wanted:
            return found
    raise _missing(f"The lock is for Python {wanted}, and this machine has none.", wanted)


def _named(wanted: str, named: str) -> Python:
    program = shutil.which(Path(named).expanduser())
    found = ask(program) if program else None
    if found is None:
        raise InputError(f"`{named}` is no Python that runs here.", "Check --python and PYTHON.")
    if found.version != wanted:
        raise _missing(f"The lock is for Python {wanted}, and {named} is {found.version}.", wanted)
    return found


def _candidates(wanted: str, of_system: bool) -> Iterator[str | Path]:
    names = (f"python{wanted}", "python3", "python")
    paths = [None, os.defpath]
    for path in reversed(paths) if of_system else paths:
        yield from filter(None, (shutil.which(name, path=path) for name in names))
    yield sys.executable
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    yield from sorted(pyenv.glob(f"versions/{wanted.removesuffix('t')}.*/bin/python"), reverse=True)
    # uv knows its own Pythons, and Windows' registry.
    command = [uv_binary(), "python", "find", "--no-config", "--no-project", "--system", wanted]
    alone = os.environ | {"UV_PYTHON_DOWNLOADS": "never", "PATH": ""}
    yield from process.run([*command, "--no-cache"], env=alone).stdout.splitlines()


def _missing(message: str, wanted: str) -> NoFitError:
    minor = wanted.removesuffix("t")
    fix = (
        f"Name one with --python /path/to/python{wanted}. To get one without root, either of:\n"
        f"  uv python install {wanted}\n"
        f"  micromamba create -p ~/python{minor} -c conda-forge python={minor}"
    )
    return NoFitError([Finding("python-missing", "error", message, fix)])
