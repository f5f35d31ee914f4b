"""Where the matrix and a source disagree, and how that is told."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass

from envgen.findings import Finding, Severity
from envgen.matrix.model import Build, Source
from envgen.matrix.values import format_pythons
from envgen.prose import listed
from envgen.versions import version

_NAMED_AT_MOST = 12


@dataclass(frozen=True, slots=True)
class Kind:
    code: str
    severity: Severity
    fix: str


WRONG = Kind(
    code="matrix-wrong",
    severity="error",
    fix="Correct the row, unless a mirror that hides files stands in for the source.",
)
UNUSABLE = Kind(
    code="matrix-wrong",
    severity="error",
    fix='Mend the address, or give the row status = "gone" or "broken".',
)
NARROW = Kind(code="matrix-incomplete", severity="warning", fix="Add it to the row.")
BEHIND = Kind(code="matrix-behind", severity="warning", fix="Run `envgen matrix update`.")
YANKED = Kind(
    code="file-yanked", severity="note", fix="An exact pin, as in a lock, still installs."
)
DOUBTFUL = Kind(
    code="matrix-unconfirmed",
    severity="warning",
    fix="Correct the row, unless a mirror that holds part of the channel stands in for it.",
)
UNSEEN = Kind(
    code="matrix-unconfirmed",
    severity="note",
    fix="That is weak evidence, since mirrors often hold part of a channel.",
)


@dataclass(frozen=True, slots=True)
class Difference:
    """`variant` is empty for a build on PyPI that the matrix lacks."""

    kind: Kind
    torch: str
    variant: str
    platform: str
    message: str

    @classmethod
    def of(cls, build: Build, kind: Kind, message: str) -> "Difference":
        return cls(kind, version(build.torch).public, build.variant, build.platform, message)

    @classmethod
    def lacking(cls, torch: str, variant: str, platform: str) -> "Difference":
        return cls(BEHIND, torch, variant, platform, "the matrix lacks builds that are served")


def python_differences(build: Build, name: str, served: Set[str]) -> Iterator[Difference]:
    claimed = build.packages[name].pythons
    if lacking := format_pythons(claimed - served):
        yield Difference.of(build, WRONG, f"{name} is not there for Python {lacking}")
    if more := format_pythons(served - claimed):
        yield Difference.of(build, NARROW, f"{name} is also there for Python {more}")


def as_findings(source: Source, differences: Iterable[Difference]) -> Iterator[Finding]:
    """One for each thing to say, with the builds that it holds for."""
    groups: dict[tuple[Kind, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for each in sorted(differences, key=lambda each: version(each.torch), reverse=True):
        groups[each.kind, each.message][f"{each.variant} {each.platform}".strip()] += [each.torch]
    for (kind, message), builds in groups.items():
        lines = [f"- {where}: torch {_some(releases)}" for where, releases in builds.items()]
        if len(lines) > _NAMED_AT_MOST:
            lines[_NAMED_AT_MOST:] = ["- and more, which --json lists"]
        text = "\n".join([f"{source.name}: {message.rstrip('.')}.", *lines])
        yield Finding(kind.code, kind.severity, text, kind.fix)


def _some(releases: list[str]) -> str:
    names = list(dict.fromkeys(releases))
    if len(names) > _NAMED_AT_MOST:
        names[_NAMED_AT_MOST:] = [f"{len(names) - _NAMED_AT_MOST} more"]
    return listed(names)
