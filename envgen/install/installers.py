"""uv and pip behind one protocol. Neither resolves anything: the lock is a closed set."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from envgen import process
from envgen.net.http import ca_bundle
from envgen.net.mirrors import pypi_mirror, uv_binary
from envgen.solve.pip.uv_settings import uv_environment, write_config
from envgen.versions import python_key

OLDEST_FOR_UV = "3.8"  # its makers do not promise to work with older ones
_PIP_ACCESS = ("CERT", "CLIENT_CERT", "PROXY", "TRUSTED_HOST", "CONFIG_FILE", "DEFAULT_TIMEOUT")
_AGAIN = "Mend that, and run `envgen sync` again: it keeps what is done. --recreate starts afresh."


class Installer(Protocol):
    def install(self, lines: Sequence[str], *, builds: bool = False) -> None:
        """Install over what is there. Only with `builds` is an index asked, for build tools."""

    def remove(self, names: Sequence[str]) -> None: ...


def installer_for(python: Path, version: str, scratch: Path, *, offline: bool) -> Installer:
    kind = Uv if python_key(version) >= python_key(OLDEST_FOR_UV) else Pip
    return kind(python, scratch, offline)


@dataclass(frozen=True, slots=True)
class Uv:
    python: Path
    scratch: Path
    offline: bool

    def install(self, lines: Sequence[str], *, builds: bool = False) -> None:
        index = [] if builds else ["--no-index"]
        listed = _requirements(lines, self.scratch)
        self._run("install", "--no-deps", "--no-sources", "--reinstall", *index, "-r", listed)

    def remove(self, names: Sequence[str]) -> None:
        self._run("uninstall", "--", *names)

    def _run(self, action: str, *arguments: str) -> None:
        command = [uv_binary(), "pip", action, "--python", str(self.python), "--color", "never"]
        command += ["--config-file", str(write_config(self.scratch)), *["--offline"] * self.offline]
        # Some vendors' wheels state another version inside than in their name.
        variables = _alone(uv_environment()) | {"UV_SKIP_WHEEL_FILENAME_CHECK": "1"}
        process.run([*command, *arguments], env=variables, cwd=self.scratch).checked(_AGAIN)


@dataclass(frozen=True, slots=True)
class Pip:
    python: Path
    scratch: Path
    offline: bool
    wheel: Path | None = None  # pip can run from its wheel, before the environment has it

    def install(self, lines: Sequence[str], *, builds: bool = False) -> None:
        index = [] if builds and not self.offline else ["--no-index"]
        listed = _requirements(lines, self.scratch)
        # The user's `find-links` could put an unchecked file in the place of a checked one.
        settings = {} if builds else {"PIP_CONFIG_FILE": os.devnull}
        self._run(["install", "--no-deps", "--force-reinstall", *index, "-r", listed], settings)

    def remove(self, names: Sequence[str]) -> None:
        self._run(["uninstall", "--yes", "--", *names], {})

    def _run(self, arguments: Sequence[str], settings: Mapping[str, str]) -> None:
        start = [str(self.wheel / "pip")] if self.wheel else ["-m", "pip"]
        variables = pip_environment() | dict(settings)
        ran = process.run([self.python, *start, *arguments], env=variables, cwd=self.scratch)
        ran.checked(_AGAIN)


def pip_environment() -> dict[str, str]:
    """With the user's ways to an index, and none of their settings that change what pip does."""
    variables = {
        name: value
        for name, value in _alone(os.environ).items()
        if not name.startswith("PIP_") or name.removeprefix("PIP_") in _PIP_ACCESS
    }
    ours = {"PIP_INDEX_URL": pypi_mirror(), "PIP_CERT": ca_bundle(), "PIP_CONSTRAINT": os.devnull}
    variables |= {name: value for name, value in ours.items() if value}
    return variables | {"PIP_USER": "0", "PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_NO_INPUT": "1"}


def _alone(variables: Mapping[str, str]) -> dict[str, str]:
    """Packages on PYTHONPATH or in the home folder would pass for installed, and get replaced."""
    own = {k: v for k, v in variables.items() if k not in ("PYTHONPATH", "PYTHONHOME")}
    return own | {"PYTHONNOUSERSITE": "1"}


def _requirements(lines: Sequence[str], scratch: Path) -> str:
    """In a file, installers fill in `${TOKEN}` themselves, so it never shows in `ps`."""
    path = scratch / "requirements.txt"
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return str(path)
