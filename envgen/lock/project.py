"""Finding a project's lock, with or without a manifest beside it."""

from dataclasses import dataclass
from pathlib import Path

from envgen.document import Table
from envgen.errors import InputError
from envgen.lock.record import FILENAME, LockedTarget, Record, read_record
from envgen.manifest.load import find_manifest, read_target
from envgen.manifest.model import Manifest, Target
from envgen.manifest.settings import Settings


@dataclass(frozen=True, slots=True)
class Lock:
    """A record and its place. `root` is the manifest's folder, which holds locks/."""

    root: Path
    record: Record

    def folder(self, name: str) -> Path:
        return self.root / "locks" / name

    def target(self, name: str) -> Target:
        """As it was when it was locked, whatever the manifest says now."""
        return target_of(self.record.target(name), self.root)


def open_lock(manifest: Path | None = None) -> Lock:
    """The lock beside `manifest`, or else the nearest from the current folder upward."""
    if manifest and not manifest.exists():
        raise InputError(f"There is no {manifest}.", "Check the path given to --manifest.")
    manifest = manifest or find_manifest(Path.cwd())
    if manifest:
        root: Path | None = (manifest if manifest.is_dir() else manifest.parent).absolute()
    else:
        root = find_record(Path.cwd())
    record = read_record(root / "locks") if root else None
    if root is None or record is None:
        place = f"in {root / 'locks'}" if root else "here or above"
        raise InputError(f"There is no lock {place}.", "Run `envgen lock` first.")
    return Lock(root, record)


def find_record(start: Path) -> Path | None:
    """The nearest folder that holds a lock."""
    folders = (start, *start.parents)
    return next((folder for folder in folders if (folder / "locks" / FILENAME).is_file()), None)


def manifest_from_record(start: Path) -> Manifest | None:
    """What the nearest record says was asked for."""
    root = find_record(start)
    record = read_record(root / "locks") if root else None
    if root is None or record is None:
        return None
    return Manifest(root, None, {name: target_of(t, root) for name, t in record.targets.items()})


def target_of(locked: LockedTarget, root: Path) -> Target:
    stated = Table(locked.facts.to_data() | locked.settings.to_data(), FILENAME, locked.name)
    return read_target(locked.name, stated, root, Settings())
