"""`envgen matrix show`, `check` and `update`."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from packaging.specifiers import SpecifierSet

from envgen.cli import matrix_views, options
from envgen.cli.output import Report, progress, reporting, table, wrapped
from envgen.document import Table, one_of
from envgen.errors import InputError
from envgen.findings import Finding, redact
from envgen.manifest.arguments import given
from envgen.matrix.load import load_matrix
from envgen.matrix.model import Matrix, Source
from envgen.prose import counted, listed
from envgen.upkeep import browse
from envgen.upkeep.project import Overlays, find_overlays

if TYPE_CHECKING:
    from envgen.upkeep.check import Verdict

_overlay_option = click.option(
    "--matrix",
    "--matrices",
    "matrices",
    type=click.Path(path_type=Path),
    metavar="FILE",
    multiple=True,
    help="A matrix file, besides the manifest's; repeats.",
)
_source_option = click.option(
    "--source", metavar="NAME", multiple=True, help="Only this source; repeats."
)
_torch_option = click.option("--torch", metavar="SPEC", help="2.5.1, 2.5 or '>=2.4,<2.7'.")


@click.group("matrix")
def command() -> None:
    """Browse the matrix of facts, hold it against the indexes, or add new releases.

    \b
    Example:
      envgen matrix show builds --torch 2.5 --gpu V100
    """


@command.command("show")
@click.argument("topic", required=False, shell_complete=lambda _c, _p, t: browse.topics_like(t))
@click.argument("words", nargs=-1, metavar="[WORD]...")
@_torch_option
@click.option("--python", metavar="X.Y", help="Built for this Python.")
@click.option("--variant", "--accelerator", metavar="NAME", help="cpu, cu126, rocm7.2, xpu.")
@click.option("--platform", metavar="NAME", help="linux, aarch64, windows-x86_64, ...")
@_source_option
@click.option("--gpu", metavar="NAME", help="For this GPU: a name or a capability.")
@click.option("--driver", metavar="X.Y", help="Runs with this NVIDIA driver.")
@click.option("--jetson", metavar="MODULE", help="For this Jetson module.")
@click.option("--jetpack", metavar="X.Y", help="For this JetPack.")
@click.option("-l", "--long", is_flag=True, help="Print every fact of each entry.")
@_overlay_option
@options.manifest_option
@reporting(topic=None, entries=[])
def show(
    topic: str | None,
    words: tuple[str, ...],
    long: bool,
    matrices: tuple[Path, ...],
    manifest: Path | None,
    **filters: Any,
) -> Report:
    """Browse the matrix, with the project's own files laid over it. Needs no network.

    TOPIC is releases (the default), builds, jetpacks, modules, gpus, drivers, systems, caps,
    sources or files. Only the entries that hold every WORD are listed.

    \b
    Example:
      envgen matrix show builds --torch 2.5 --platform linux-x86_64 --gpu V100
      envgen matrix show builds --jetpack 6.2 --long
      envgen matrix show gpus rtx 40
    """
    matrix = load_matrix(find_overlays(manifest, matrices).all)
    arguments = Table(given({"topic": topic, **filters}), "the arguments")
    name = browse.read_topic(arguments)
    entries = browse.entries(name, matrix, arguments, words)
    text = matrix_views.render(name, entries, long=long)
    if topic is None:
        text += f"\n\n{matrix_views.other_topics(name)}"
    return Report(text, {"topic": name, "entries": entries})


@command.command("check")
@_source_option
@click.option("--deep", is_flag=True, help="Also look inside each torch wheel: 2 MB a build.")
@_overlay_option
@options.manifest_option
@reporting(sources=[])
def check(
    source: tuple[str, ...], deep: bool, matrices: tuple[Path, ...], manifest: Path | None
) -> Report:
    """Hold the matrix against the indexes: files, Pythons, companions and missing releases.

    Exits with 1 where a source contradicts the matrix, and with 3 where one is out of reach.

    \b
    Example:
      envgen matrix check --source pypi --source conda-forge
    """
    from envgen.upkeep.check import check_matrix

    matrix = load_matrix(find_overlays(manifest, matrices).all)
    sources = _sources(matrix, source, ("pypi", "index", "files", "channel"))
    verdicts = check_matrix(matrix, sources, deep=deep)
    rows = [(v.source.name, str(v.builds), _result(v)) for v in verdicts]
    return Report(
        table(("Source", "Builds", "Result"), rows),
        {"sources": list(map(_verdict_data, verdicts))},
        [finding for verdict in verdicts for finding in verdict.findings],
        unanswered=any(verdict.failures for verdict in verdicts),
    )


def _result(verdict: "Verdict") -> str:
    counts = Counter(each.kind.severity for each in verdict.differences)
    parts = [counted(counts[kind], kind) for kind in ("error", "warning", "note") if counts[kind]]
    if verdict.failures:
        parts.append("then out of reach" if parts else "out of reach")
    return ", ".join(parts) or "agrees"


def _verdict_data(verdict: "Verdict") -> dict[str, object]:
    return {
        "name": verdict.source.name,
        "builds": verdict.builds,
        "complete": not verdict.failures,
        "differences": [
            {
                "code": each.kind.code,
                "severity": each.kind.severity,
                "torch": each.torch,
                "variant": each.variant or None,
                "platform": each.platform,
                "message": redact(each.message),
            }
            for each in verdict.differences
        ],
    }


@command.command("update")
@click.option(
    "--into",
    type=click.Path(path_type=Path),
    metavar="PATH",
    help="An overlay, or a folder laid out like envgen's matrices/.",
)
@_source_option
@_torch_option
@click.option("--dry-run", is_flag=True, help="Print the diff, and write nothing.")
@_overlay_option
@options.manifest_option
@reporting(releases=[], builds=[], files=[], diff="")
def update(
    into: Path | None,
    source: tuple[str, ...],
    torch: str | None,
    dry_run: bool,
    matrices: tuple[Path, ...],
    manifest: Path | None,
) -> Report:
    """Add the releases and builds that the indexes have gained, and print the diff to review.

    They go into the last file of the manifest's `matrices`, or else into a new
    envgen-matrix.toml. In envgen's own checkout they go into the shipped files.

    \b
    Example:
      envgen matrix update --dry-run
      envgen matrix update --source pypi --into matrix.toml
    """
    from envgen.upkeep import edit
    from envgen.upkeep.update import LISTING_KINDS, find_additions

    overlays = find_overlays(manifest, matrices)
    destination = edit.Destination((into or overlays.destination()).absolute(), overlays.all)
    wanted = Table(given({"torch": torch}), "the arguments").get("torch", browse.parse_releases)
    matrix = destination.matrix()
    sources = _sources(matrix, source, LISTING_KINDS)
    additions = find_additions(matrix, sources, wanted or SpecifierSet())
    changes = destination.changes(additions)
    diff = "".join(change.diff(_shown(change.path)) for change in changes)
    findings = [*additions.failures, *additions.findings]
    if changes and not dry_run:
        edit.write(changes)
        findings += _unless_named(destination.path, overlays)
    added = f"{counted(len(additions.releases), 'release')} and "
    added += counted(len(additions.builds), "build")
    progress(f"{'Would add' if dry_run else 'Added'} {added}." if changes else "Nothing was added.")
    keys = ("source", "torch", "variant", "platform")
    data = {
        "releases": list(additions.releases),
        "builds": [{key: getattr(row, key) for key in keys} for row in additions.builds],
        "files": [_shown(change.path) for change in changes],
        "diff": diff,
    }
    return Report(diff, data, findings, is_file=True, unanswered=bool(additions.failures))


def _unless_named(path: Path, overlays: Overlays) -> list[Finding]:
    if path.is_dir() or path.resolve() in map(Path.resolve, overlays.all):
        return []
    name = _shown(path, overlays.root)
    fix = f'Add "{name}" to `matrices` in the manifest, or pass --matrix {_shown(path)}.'
    return [Finding("matrix-unused", "note", f"{name} counts only where it is named.", fix)]


def _shown(path: Path, start: Path | None = None) -> str:
    start = start or Path.cwd()
    return Path(os.path.relpath(path, start) if path.drive == start.drive else path).as_posix()


def _sources(matrix: Matrix, names: Sequence[str], kinds: Collection[str]) -> list[Source]:
    arguments = Table({"source": list(names)}, "the arguments")
    named = [matrix.sources[n] for n in arguments.each("source", one_of(matrix.sources, "source"))]
    able = [source for source in matrix.sources.values() if source.kind in kinds]
    if unable := [source.name for source in named if source not in able]:
        raise InputError(
            f"{unable[0]} has no list of builds that this command can read.",
            f"Edit its rows by hand, or choose from {listed((s.name for s in able), 'or')}.",
        )
    sources = [source for source in able if source in named or not named]
    progress(wrapped(f"Asking {listed(source.name for source in sources)}."))
    return sources
