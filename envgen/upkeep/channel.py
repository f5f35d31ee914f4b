"""The torch family on a conda channel. What is there counts; what is not may be a mirror's gap."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from packaging.version import VERSION_PATTERN, Version

from envgen.files import cache_dir
from envgen.matrix.conda_names import load_conda_names
from envgen.matrix.model import COMPANIONS, FAMILY, Build, Matrix, Source
from envgen.matrix.values import format_pythons
from envgen.net import http
from envgen.net.channels import SUBDIRS, channel_place
from envgen.net.http import Place, UnreachableError
from envgen.prose import listed
from envgen.upkeep.differences import DOUBTFUL, NARROW, UNSEEN, Difference
from envgen.versions import version

if TYPE_CHECKING:
    from rattler import RepoDataRecord

_PLATFORMS = {subdir: platform for platform, subdir in SUBDIRS.items()}
_VERSION = re.compile(VERSION_PATTERN, re.VERBOSE)
Records = Sequence["RepoDataRecord"]


class Listing:
    """The family's packages, on the platforms that the matrix has this channel's builds for."""

    def __init__(self, source: Source, matrix: Matrix) -> None:
        self.source = source
        self.builds = [build for build in matrix.builds if build.source is source]
        self._oldest = min(map(version, matrix.releases), default=version("0"))
        names = {_conda_name(name, build) for name in FAMILY for build in [None, *self.builds]}
        platforms = {b.platform for b in self.builds if b.platform in SUBDIRS} or {"linux-x86_64"}
        place = channel_place(source.channel, source.name)
        self._records: dict[tuple[str, str], list[RepoDataRecord]] = defaultdict(list)
        for record in _query(place, sorted(SUBDIRS[p] for p in platforms), sorted(names)):
            if _VERSION.fullmatch(str(record.version)):
                platform = _PLATFORMS.get(record.subdir, "")
                self._records[record.name.normalized, platform].append(record)

    def torch_of(self, build: Build) -> Records:
        pattern = build.conda.build if build.conda else "*"
        return [
            record
            for record in self._records[_conda_name("torch", build), build.platform]
            if _number(record) == version(build.torch) and fnmatchcase(str(record.build), pattern)
        ]

    def companions(
        self, name: str, torch: Records, usual: str, like: Build | None
    ) -> list[Version]:
        """`usual` if it accepts one of `torch`, and the versions made for it, oldest first."""
        records = self._records[_conda_name(name, like), _PLATFORMS[torch[0].subdir]]
        return sorted(
            {
                _number(record)
                for record in records
                if (str(_number(record)) == usual or _is_tied(record, torch[0]))
                and _accepts(record, torch)
            }
        )

    def gaps(self) -> dict[tuple[str, str, str], Records]:
        """By torch, variant and platform."""
        known = {(version(b.torch), b.variant, b.platform) for b in self.builds}
        gaps: dict[tuple[str, str, str], list[RepoDataRecord]] = defaultdict(list)
        for platform in SUBDIRS:
            for record in self._records[_conda_name("torch", None), platform]:
                number, variant = _number(record), _variant(str(record.build))
                is_release = number >= self._oldest and not number.is_prerelease
                if variant and is_release and (number, variant, platform) not in known:
                    gaps[str(number), variant, platform].append(record)
        return dict(sorted(gaps.items(), key=lambda gap: (version(gap[0][0]), gap[0])))


def against_channel(build: Build, listing: Listing) -> Iterator[Difference]:
    torch = listing.torch_of(build)
    if not torch:
        yield Difference.of(build, UNSEEN, "torch was not seen")
        return
    claimed, seen = build.packages["torch"].pythons, pythons_of(torch)
    if more := format_pythons(seen - claimed):
        yield Difference.of(build, NARROW, f"torch is also there for Python {more}")
    if claimed - seen:
        yield Difference.of(build, UNSEEN, "torch was seen for only some of its Pythons")
    if (floor := glibc_of(torch)) and build.glibc and floor > build.glibc:
        message = f"the packages that were seen need glibc {floor}, not {build.glibc}"
        yield Difference.of(build, DOUBTFUL, message)
    for name in filter(build.packages.__contains__, COMPANIONS):
        own = build.packages[name].version
        fitting = listing.companions(name, torch, own, build)
        if not fitting:
            yield Difference.of(build, UNSEEN, f"no {name} was seen for this torch")
        elif version(own) not in fitting:
            message = f"{name} was seen for this torch as {listed(fitting)}, not as {own}"
            yield Difference.of(build, DOUBTFUL, message)


def pythons_of(records: Records) -> frozenset[str]:
    return frozenset(_in_depends(r"python(?:_abi)? +(?:>=)?(\d\.\d+)", records))


def glibc_of(records: Records) -> Version | None:
    """The lowest floor; unknown if a package declares none."""
    floors = [list(_in_depends(r"__glibc +>=(\d\.\d+)", [record])) for record in records]
    return min(max(map(version, own)) for own in floors) if all(floors) else None


def _in_depends(pattern: str, records: Records) -> Iterator[str]:
    lines = (line for record in records for line in record.depends)
    return (found[1] for line in lines if (found := re.match(pattern, line)))


def _demands(companion: "RepoDataRecord", torch: "RepoDataRecord") -> list[str]:
    return [line for line in companion.depends if line.split()[:1] == [torch.name.normalized]]


def _accepts(companion: "RepoDataRecord", torch: Records) -> bool:
    from rattler import MatchSpec

    specs = list(map(MatchSpec, _demands(companion, torch[0])))
    return any(all(spec.matches(record) for spec in specs) for record in torch)


def _is_tied(companion: "RepoDataRecord", torch: "RepoDataRecord") -> bool:
    """A wide `pytorch >=1.8,<2` says nothing about which torch it was made for."""
    major, minor = _number(torch).major, _number(torch).minor
    tie = rf"<{major}\.{minor + 1}\b|(<| |==){major}\.{minor}\b"
    return any(re.search(tie, line) for line in _demands(companion, torch))


def _variant(build_string: str) -> str:
    if cuda := re.search(r"cuda(\d+)\.(\d)|cuda(\d{2,3})(?!\d)", build_string):
        return "cu" + "".join(filter(None, cuda.groups()))
    return "cpu" if "cpu" in build_string else ""


def _number(record: "RepoDataRecord") -> Version:
    return version(str(record.version))


def _conda_name(name: str, build: Build | None) -> str:
    own = build.conda.names.get(name) if build and build.conda else None
    return own or load_conda_names().to_conda(name) or name


def _query(
    place: Place, subdirs: Sequence[str], names: Sequence[str]
) -> Iterable["RepoDataRecord"]:
    from rattler import Channel, Gateway
    from rattler.exceptions import GatewayError

    if not place.url.startswith("file:"):
        # rattler is patient with a dead host, and terse about a refusal.
        with http.get(f"{place.url}/noarch/repodata.json", place) as response:
            if not response.ok:
                raise UnreachableError(place, f"it has no channel there ({response.status_code})")
    gateway = Gateway(cache_dir() / "repodata")
    try:
        query = gateway.query([Channel(place.url)], subdirs, names, recursive=False)  # type: ignore[arg-type]
        return [record for records in asyncio.run(query) for record in records]
    except GatewayError as error:
        reason = str(error).partition("\n")[0]
        raise UnreachableError(place, f"its index cannot be read ({reason})") from error
