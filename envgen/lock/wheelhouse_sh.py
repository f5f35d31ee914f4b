"""The installer of a wheelhouse: install.sh, with each step that needs a network replaced."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from envgen.lock.install_sh import assemble, compile_step, torch_test
from envgen.manifest.model import Target
from envgen.solve.solution import Pin, Solution


@dataclass(frozen=True, slots=True)
class Local:
    """A package that is installed by its path in the wheelhouse, and not by its name."""

    pin: Pin
    path: str
    sha256: str
    subdirectory: str = ""


@dataclass(frozen=True, slots=True)
class Contents:
    has_wheels: bool  # in requirements.txt
    local: Sequence[Local]  # in the order of installation
    pip_wheel: str = ""
    seeds: Sequence[str] = ()  # what a venv gets where Python has no ensurepip


def wheelhouse_script(target: Target, solution: Solution, contents: Contents) -> str:
    variables = {
        "python_version": solution.python.removesuffix("t"),
        "sees_system_packages": "1" if target.settings.provided else "",
        "pip_wheel": contents.pip_wheel,
        "seeds": " ".join(contents.seeds),
        "mirrors": "",
    }
    local = [
        [
            "install_local",
            each.pin.name,
            each.pin.version,
            each.path,
            each.sha256,
            each.subdirectory,
        ]
        for each in contents.local
    ]
    by_conda = "conda activate $prefix, or put ${python%/*} first on PATH"
    activation = by_conda if solution.conda else ". ${python%/*}/activate"
    steps = [
        "check_machine",
        "check_files",
        "make_environment",
        *["prepare_pip"] * bool(solution.pins),
        *["install_wheels"] * contents.has_wheels,
        *map(shlex.join, local),
        *(compile_step(pin, solution) for pin in solution.pins if pin.tag),
        *torch_test(solution),
        f'say "Ready. Activate it with: {activation}"',
    ]
    environment = "wheelhouse-conda.sh" if solution.conda else "venv.sh"
    parts = ["machine.sh", environment, "pip.sh", "wheelhouse.sh"]
    return assemble(target, solution, variables, parts, steps)
