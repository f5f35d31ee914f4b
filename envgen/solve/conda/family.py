"""The channel's packages of one build of the matrix."""

import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from packaging.version import Version
from rattler import MatchSpec, RepoDataRecord

from envgen.matrix.conda_names import conda_name_in
from envgen.matrix.model import COMPANIONS, Build
from envgen.matrix.wish import Wish
from envgen.solve.backend import ConflictError
from envgen.solve.conda.engine import Need, Problem
from envgen.solve.conda.python_packages import number_of, runs_on
from envgen.solve.conda.stock import build_of, name_in, name_of, parsed
from envgen.versions import release_of


def family_needs(
    build: Build, names: Collection[str], python: str, wish: Wish, base: Problem
) -> list[Need]:
    """Looking before solving makes an absent build cheap. `base` begins with the Python."""
    assert build.conda
    pythons = base.stock.newest(base.needs[0].spec)

    def on_offer(name: str) -> list[RepoDataRecord]:
        records = filter(base.is_old_enough, base.stock.records(conda_name_in(build, name)))
        return [record for record in records if number_of(record) and runs_on(record, pythons)]

    def absent(name: str) -> ConflictError:
        what = f"{name} {build.packages[name].version} ({build.variant})"
        when = f" from before {base.exclude_newer}" if base.exclude_newer else ""
        return ConflictError(
            f"There is no {what}{when} for Python {python} and {base.stock.subdir} on "
            f"{build.source.title}.",
            "A mirror may hold only part of a channel. Try another Python, or "
            '`sources = ["pypi"]` for a torch that pip installs into the conda environment.',
            code="no-build",
        )

    torches = [
        record
        for record in on_offer("torch")
        if _release(record) == build.release and fnmatchcase(build_of(record), build.conda.build)
    ]
    if not torches:
        raise absent("torch")
    needs = [_one_of(torches, f"torch {build.release} ({build.variant})")]
    for name in (name for name in COMPANIONS if name in names):
        offered = [r for r in on_offer(name) if r.channel == torches[0].channel]
        paired = _paired(
            name, [r for r in offered if wish.admits(name, str(r.version))], torches, build
        )
        if not paired:
            raise absent(name)
        needs.append(_one_of(paired, f"{name} {paired[0].version}"))
    return needs + [Need(spec, spec) for spec in build.conda.specs]


def _paired(
    name: str, offered: Sequence[RepoDataRecord], torches: Sequence[RepoDataRecord], build: Build
) -> list[RepoDataRecord]:
    """The matrix's version or, where the channel skipped it, the nearest made for this torch."""
    wanted = release_of(build.packages[name].version)
    usable = [
        record
        for record in offered
        if _is_of_variant(record, build)
        and any(all(s.matches(torch) for s in _specs_on(torch, record)) for torch in torches)
        and (_release(record).release[:2] == wanted.release[:2] or _is_tied(record, torches[0]))
    ]
    numbers = set(map(_release, usable))
    series = [number for number in numbers if number.release[:2] == wanted.release[:2]]
    chosen = wanted if wanted in numbers else max(series or numbers, default=None)
    return [record for record in usable if _release(record) == chosen]


def _is_of_variant(record: RepoDataRecord, build: Build) -> bool:
    """A compiled companion that names no CUDA has no GPU operators."""
    named = re.search(r"cu(?:da)?(\d+)", build_of(record))
    if not build.cuda:
        return not named and "cuda" not in build_of(record)
    if named:
        return named[1].startswith(str(build.cuda.major))
    # Before 1.8, torchaudio was made once for all variants.
    is_for_all = record.subdir == "noarch" or name_of(record) == "torchaudio"
    return is_for_all and "cpu" not in build_of(record)


def _specs_on(torch: RepoDataRecord, record: RepoDataRecord) -> list[MatchSpec]:
    return [parsed(spec) for spec in record.depends if name_in(spec) == name_of(torch)]


def _is_tied(record: RepoDataRecord, torch: RepoDataRecord) -> bool:
    """Whether it declares that it goes with this series of torch and no other."""
    major, minor = _release(torch).release[:2]
    ties = (rf"={major}\.{minor}\b.*<{major}\.{minor + 1}\b", rf"^=*{major}\.{minor}\b")
    limits = [spec.version or "" for spec in _specs_on(torch, record)]
    return any(re.search(tie, limit) for tie in ties for limit in limits)


def _release(record: RepoDataRecord) -> Version:
    return release_of(str(record.version))


def _one_of(records: Sequence[RepoDataRecord], label: str) -> Need:
    numbers = "|".join(sorted({f"=={record.version}" for record in records}))
    builds = "|".join(sorted({build_of(record).replace("+", r"\+") for record in records}))
    return Need(f'{name_of(records[0])}[version="{numbers}",build="^({builds})$"]', label)
