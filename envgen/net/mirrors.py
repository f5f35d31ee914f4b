"""Where this machine reaches each source. Mirrors belong to the machine, never to a lock."""

import configparser
import os
import re
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from envgen import process
from envgen.document import read_text, read_toml
from envgen.errors import InputError, OutsideError

_one_at_a_time = threading.RLock()


def variable(source: str) -> str:
    return f"ENVGEN_MIRROR_{_shouted(source)}"


def mirror_of(source: str) -> str | None:
    value = os.environ.get(variable(source), "").strip().rstrip("/")
    if value and not re.match(r"(https?://[^/\s]|file://)\S*$", value):
        raise InputError(
            f"{variable(source)} is `{value}`, which is no address.",
            "Write it like https://mirror.example/path.",
        )
    return value or None


def mirrored(url: str, source: str, bases: Sequence[str]) -> str:
    """`url` as this machine reaches it, where it lies under one of the source's `bases`."""
    if mirror := mirror_of(source):
        for base in bases:
            if url == base or url.startswith(f"{base}/"):
                return mirror + url.removeprefix(base)
    return url


def with_credentials(url: str, source: str) -> str:
    """`url` with the login that the environment holds for `source`, by our name or by uv's."""
    parts = urlsplit(url)
    for prefix in (f"ENVGEN_INDEX_{_shouted(source)}", f"UV_INDEX_{_shouted(source)}"):
        login = [os.environ.get(f"{prefix}_{part}", "") for part in ("USERNAME", "PASSWORD")]
        if any(login) and parts.netloc and "@" not in parts.netloc:
            userinfo = ":".join(quote(part, safe="") for part in login)
            return parts._replace(netloc=f"{userinfo}@{parts.netloc}").geturl()
    return url


def pypi_mirror() -> str | None:
    """The index that envgen, uv or pip was told to use in PyPI's place."""
    for url in _configured_indexes():
        if url:
            return with_credentials(url.strip().rstrip("/"), "pypi")
    return None


def pypi_url() -> str:
    with _one_at_a_time:
        return pypi_mirror() or _default_index()


@cache
def uv_binary() -> str:
    from uv import find_uv_bin

    with _one_at_a_time:  # sysconfig's first use is not thread-safe before Python 3.12
        return find_uv_bin()


def uv_user_settings() -> dict[str, Any]:
    """The user's and the system's uv.toml, the former winning."""
    if os.environ.get("UV_NO_CONFIG"):
        return {}
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        paths = [Path(chosen)]
    else:
        paths = [folder / "uv" / "uv.toml" for folder in _config_folders()]
    settings: dict[str, Any] = {}
    for path in filter(Path.is_file, paths):
        settings.update(read_toml(path).data)
    return settings


def _configured_indexes() -> Iterator[str | None]:
    yield mirror_of("pypi")
    for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"):
        yield re.sub(r"^[\w.-]+=", "", os.environ.get(name, ""))
    yield from _uv_indexes(uv_user_settings())
    yield _pip_index()


def _uv_indexes(settings: Mapping[str, Any]) -> Iterator[str | None]:
    for index in settings.get("index", ()):
        if isinstance(index, dict) and index.get("default") and "url" in index:
            yield with_credentials(index["url"], index.get("name", "pypi"))
    yield settings.get("pip", {}).get("index-url")
    yield settings.get("index-url")


def _pip_index() -> str | None:
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return None
    name = "pip.ini" if sys.platform == "win32" else "pip.conf"
    *system, user = (folder / "pip" / name for folder in _config_folders())
    paths = [*system, Path("/etc", name), Path.home() / ".pip" / name, user, Path(sys.prefix, name)]
    found = None
    for path in filter(Path.is_file, [*paths, *([Path(chosen)] if chosen else [])]):
        parser = configparser.RawConfigParser(strict=False)
        try:
            parser.read_string(read_text(path))
        except configparser.Error:
            raise InputError(f"pip's {path} cannot be parsed.", "Mend or remove it.") from None
        for section in ("global", "install"):
            for key in ("index_url", "index-url"):
                found = parser.get(section, key, fallback=found)
    return found


def _config_folders() -> list[Path]:
    """The system's, then the user's."""
    if sys.platform == "win32":
        return [Path(os.environ.get(name, "")) for name in ("PROGRAMDATA", "APPDATA")]
    system = os.environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":")
    user = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    return [Path("/etc"), *map(Path, reversed(system)), Path(user)]


@cache
def _default_index() -> str:
    """Asked of uv, whose business it is to know."""
    command = [uv_binary(), "pip", "compile", "-", "--no-config", "--offline", "--no-cache"]
    clean = {name: value for name, value in os.environ.items() if not name.startswith("UV_")}
    said = process.run([*command, "--emit-index-url", "--python", sys.executable], env=clean)
    if found := re.search(r"^--index-url (\S+)", said.checked().stdout, re.MULTILINE):
        return found[1].rstrip("/")
    raise OutsideError("uv did not name its default index.", f"Set {variable('pypi')}.")


def _shouted(name: str) -> str:
    return re.sub(r"[^A-Z0-9]", "_", name.upper())
