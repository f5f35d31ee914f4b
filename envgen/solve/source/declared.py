"""A source package's name, version and needs, from whichever of its files states them."""

import configparser
import contextlib
import importlib.metadata
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import tomli
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version

from envgen.solve.source.setup_py import COMPUTED, SetupPy


@dataclass(frozen=True, slots=True)
class Declared:
    name: str  # empty where it is computed, as is `version`
    version: str
    requires: tuple[str, ...] | None  # `None` where they are computed; extras are markers
    build_requires: tuple[str, ...]
    needs_torch: bool  # to be built
    needs_pkg_resources: bool


def declared_in(files: Mapping[str, str]) -> Declared:
    """`files` come from `describing_files`. What is malformed counts as not stated."""
    script, pyproject = SetupPy(files.get("setup.py", "")), _toml(files.get("pyproject.toml", ""))
    project, config = _table(pyproject, "project"), _config(files.get("setup.cfg", ""))
    packed = _Packed(files) if "PKG-INFO" in files else None

    def stated(key: str) -> str:
        places = [packed and packed.metadata.json.get(key), project.get(key), script.argument(key)]
        places.append(config.get("metadata", key, fallback=None))
        return next((each for each in places if isinstance(each, str)), "")

    build_requires = (
        *(_lines(_table(pyproject, "build-system").get("requires", ["setuptools"])) or ()),
        *(_lines(script.argument("setup_requires")) or ()),
    )
    anywhere, surely = script.imports(optional=True), script.imports(optional=False)
    return Declared(
        name=_name(stated("name")),
        version=_version(stated("version")),
        requires=_lines(packed.requires) if packed else _requires(project, script, config),
        build_requires=build_requires,
        needs_torch=any(name.startswith("torch.utils.cpp_extension") for name in anywhere)
        or "torch" in _packages(surely)
        or any(Requirement(line).name == "torch" for line in build_requires),
        needs_pkg_resources="pkg_resources" in _packages(surely),
    )


class _Packed(importlib.metadata.Distribution):
    """The standard library knows PKG-INFO, and the sections of setuptools' requires.txt."""

    def __init__(self, files: Mapping[str, str]) -> None:
        self._texts = files

    def read_text(self, filename: str) -> str | None:
        return self._texts.get(filename)

    def locate_file(self, path: object) -> NoReturn:
        raise FileNotFoundError(path)


def _requires(
    project: Mapping[str, Any], script: SetupPy, config: configparser.RawConfigParser
) -> tuple[str, ...] | None:
    if project and "dependencies" not in str(project.get("dynamic")).split("'"):
        own, extras = project.get("dependencies"), project.get("optional-dependencies")
    else:
        own, extras = script.argument("install_requires"), script.argument("extras_require")
        own = own or config.get("options", "install_requires", fallback=COMPUTED if project else "")
        if extras is None and config.has_section("options.extras_require"):
            extras = dict(config["options.extras_require"])
    lines = _lines(own)
    if lines is None or not isinstance(extras, dict):
        return lines
    added = (_for_extra(line, str(key)) for key in extras for line in _lines(extras[key]) or ())
    return (*lines, *(line for each in added for line in _lines([each]) or ()))


def _for_extra(line: str, key: str) -> str:
    """setuptools lets an extra's key carry a marker, after a colon."""
    requirement, (extra, _, condition) = Requirement(line), key.partition(":")
    markers = [requirement.marker, condition, extra and f'extra == "{extra}"']
    requirement.marker = None
    return f"{requirement} ; " + " and ".join(f"({marker})" for marker in markers if marker)


def _lines(value: object) -> tuple[str, ...] | None:
    """Requirements in canonical spelling; `None` if that is not what `value` holds."""
    items = value.splitlines() if isinstance(value, str) else value or []
    if not isinstance(items, list | tuple) or not all(isinstance(each, str) for each in items):
        return None
    bare = filter(None, (re.sub(r"(^|\s)#.*", "", each).strip() for each in items))
    try:
        requirements = [Requirement(each) for each in bare]
    except InvalidRequirement:
        return None
    for requirement in requirements:
        requirement.name = canonicalize_name(requirement.name)
    return tuple(str(each) for each in requirements if str(each).isprintable())


def _packages(imports: Iterable[str]) -> set[str]:
    return {name.partition(".")[0] for name in imports}


def _name(text: str) -> str:
    try:
        return canonicalize_name(text, validate=True)
    except InvalidName:
        return ""


def _version(text: str) -> str:
    try:
        return str(Version(text))
    except InvalidVersion:
        return ""


def _toml(text: str) -> dict[str, Any]:
    try:
        return tomli.loads(text)
    except (ValueError, RecursionError):
        return {}


def _table(document: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    found = document.get(key)
    return found if isinstance(found, dict) else {}


def _config(text: str) -> configparser.RawConfigParser:
    config = configparser.RawConfigParser(strict=False)
    with contextlib.suppress(configparser.Error):
        config.read_string(text)
    return config
