"""Packages without a wheel, made fit to travel: an archive each, and the tools that build it."""

import json
import os
import sys
import tarfile
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from envgen import process
from envgen.document import SIZE_LIMIT, decode, parse_toml
from envgen.errors import InputError, OutsideError
from envgen.host.tags import wheel_tags
from envgen.install.fetch import Fetcher, local_source
from envgen.lock.origins import git_origin, subdirectory_of
from envgen.manifest.requirements import as_requirement, parse_requirement
from envgen.matrix.model import FAMILY
from envgen.net.mirrors import uv_binary
from envgen.solve.backend import Attempt, ConflictError, Earlier
from envgen.solve.pip.backend import PipBackend
from envgen.solve.pip.places import place_of
from envgen.solve.pip.uv_settings import uv_environment, write_config
from envgen.solve.solution import Pin, Solution

_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # they name the user's repository


@dataclass(frozen=True, slots=True)
class Source:
    pin: Pin
    file: Path  # an archive, or the wheel of a folder that holds only Python
    subdirectory: str = ""

    @property
    def is_wheel(self) -> bool:
        return self.file.suffix == ".whl"


def source_of(pin: Pin, fetcher: Fetcher, scratch: Path) -> Source:
    folder = scratch / pin.name
    if pin.tag:
        return Source(
            pin, _checkout(pin, place_of(pin, fetcher.target).url, pin.tag, folder, fetcher)
        )
    if git := git_origin(pin):
        url = os.path.expandvars(git.repository)
        return Source(pin, _checkout(pin, url, git.commit, folder, fetcher), git.subdirectory)
    if pin.files:
        return Source(pin, fetcher.file(pin, pin.files[0]), subdirectory_of(pin.url))
    return Source(pin, _build(pin, folder, fetcher))


def _checkout(pin: Pin, url: str, revision: str, folder: Path, fetcher: Fetcher) -> Path:
    if fetcher.session.offline:
        message = f"{pin.name} must be fetched with git, which --offline rules out."
        raise OutsideError(message, "Leave out --offline.", code="index-unreachable")
    fetcher.session.progress(f"Fetching the source of {pin.name}")
    folder.mkdir()

    def git(*arguments: str) -> process.Finished:
        variables = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK}
        return process.run(["git", *arguments], cwd=folder, env=variables)

    fix = f"Check that git reaches the repository of {pin.name}."
    git("init", "--quiet").checked()
    # The address may hold a login, so it goes here rather than where `ps` would show it.
    with (folder / ".git" / "config").open("a", encoding="utf-8") as config:
        config.write(f'[remote "origin"]\nurl = {json.dumps(url, ensure_ascii=False)}\n')
    head = "FETCH_HEAD"
    if git("fetch", "--quiet", "--depth", "1", "origin", "--", revision).returncode:
        # Some servers give no commit by its number, or no shallow history.
        git("fetch", "--quiet", "--tags", "origin", "+refs/heads/*:refs/remotes/origin/*").checked(
            fix
        )
        head = revision
    git("checkout", "--quiet", "--detach", head, "--").checked(fix)
    git("submodule", "--quiet", "update", "--init", "--recursive").checked(fix)
    archive = folder.with_name(f"{pin.name}-{revision.replace('/', '-')}.tar")
    with tarfile.open(archive, "w") as packed:
        packed.add(folder, pin.name, filter=_plain)
    return archive


def _plain(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """The same bytes on every run, and no history."""
    if ".git" in member.name.split("/"):
        return None
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mtime = 946684800  # zip, and so a wheel, knows no date before 1980
    return member


def _build(pin: Pin, folder: Path, fetcher: Fetcher) -> Path:
    """Only its own build knows which of a folder's files belong to the package."""
    fetcher.session.progress(f"Packing {pin.path}")
    folder.mkdir()
    command = [uv_binary(), "build", str(local_source(pin, fetcher.session.root)), "--no-sources"]
    command += ["--out-dir", str(folder), "--config-file", str(write_config(folder))]
    command += ["--python", sys.executable, *["--offline"] * fetcher.session.offline]
    process.run([*command, "--wheel"], env=uv_environment())
    for wheel in folder.glob("*.whl"):
        if all(tag.platform == "any" for tag in wheel_tags(wheel.name)):
            return wheel
    fix = f"A wheelhouse takes {pin.path} as a pure wheel or an sdist, so one of them must build."
    process.run([*command, "--sdist"], env=uv_environment()).checked(fix)
    return next(folder.glob("*.tar.gz"))


def build_tools(source: Source, solution: Solution, fetcher: Fetcher) -> tuple[Pin, ...]:
    """What the source declares that its build needs, resolved for the target."""
    locked = {pin.name: pin.version for pin in solution.pins}
    lines = tuple(line for line in _build_requires(source) if not _is_locked(line, locked))
    if not lines:
        return ()
    target = fetcher.target
    settings = replace(target.settings, requirements=lines, constraints=(), provided=(), indexes=())
    backend = PipBackend(replace(target, settings=settings), fetcher.session, Earlier())
    try:
        return backend.solve(Attempt(solution.python, None, frozenset(), {})).pins
    except ConflictError as conflict:
        message = f"What builds {source.pin.name} cannot be had for {target.name}. {conflict}"
        fix = "Ask for a release of it that has a wheel."
        raise OutsideError(message, fix, code=conflict.finding.code) from None


def _is_locked(line: str, locked: dict[str, str]) -> bool:
    """The wheelhouse has that already. No torch but the locked one may come in."""
    needed = as_requirement(line)
    if needed is None or not locked.get(needed.name) or needed.extras:
        return False
    return needed.name in FAMILY or needed.specifier.contains(locked[needed.name], True)


def _build_requires(source: Source) -> list[str]:
    project = parse_toml(_pyproject(source), f"pyproject.toml of {source.pin.name}")
    system = project.table("build-system")
    lines = system.each("requires", parse_requirement) if "requires" in system else ["setuptools"]
    # Before 70.1, setuptools asks for wheel only once it runs.
    return [*lines, *["wheel"] * any(line.startswith("setuptools") for line in lines)]


def _pyproject(source: Source) -> str:
    """Read without unpacking anything; empty if there is none."""
    wanted = PurePosixPath(source.subdirectory, "pyproject.toml").parts

    def among(names: Iterable[str]) -> str | None:
        return next((name for name in names if PurePosixPath(name).parts[1:] == wanted), None)

    try:
        if source.file.suffix == ".zip":
            with zipfile.ZipFile(source.file) as zipped:
                name = among(zipped.namelist())
                return decode(zipped.open(name).read(SIZE_LIMIT)) if name else ""
        with tarfile.open(source.file) as packed:
            name = among(member.name for member in packed if member.isfile())
            file = packed.extractfile(name) if name else None
            return decode(file.read(SIZE_LIMIT)) if file else ""
    except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
        message = f"{source.file.name} is no archive that can be read: {error}."
        raise InputError(message, f"Check the requirement of {source.pin.name}.") from None
