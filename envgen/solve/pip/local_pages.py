"""One-project indexes in the cache, which decide what a resolver may take for that project.

Each lies in a folder named by its content, so the resolver's own cache of it stays valid.
"""

import hashlib
import io
import zipfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from envgen.files import cache_dir, write_atomically
from envgen.net.pages import IndexFile, render_page
from envgen.versions import version

# `exclude-newer` is applied before a page is written; undated files would all fall to it.
_LONG_AGO = "2000-01-01T00:00:00Z"


def page_of(name: str, files: Iterable[IndexFile]) -> Path:
    text = render_page(replace(file, uploaded=_LONG_AGO) for file in files)
    return _index(name, text, lambda _: text)


def stand_in_page(name: str, versions: Sequence[str], requires: Sequence[str] = ()) -> Path:
    """Wheels that hold only metadata, for a package that the resolver must not look up."""

    def fill(folder: Path) -> str:
        files = []
        for number in map(version, versions):
            filename = f"{name.replace('-', '_')}-{number}-py2.py3-none-any.whl"
            write_atomically(folder / filename, _wheel(name, str(number), requires))
            files.append(IndexFile(filename, number, filename, uploaded=_LONG_AGO))
        return render_page(files)

    return _index(name, repr((list(versions), list(requires))), fill)


def _index(name: str, content: str, fill: Callable[[Path], str]) -> Path:
    index = cache_dir() / "indexes" / hashlib.sha256(f"{name} {content}".encode()).hexdigest()[:20]
    page = index / name / "index.html"
    if not page.is_file():
        write_atomically(page, fill(page.parent))  # last, so that its presence means all is there
    return index


def _wheel(name: str, number: str, requires: Sequence[str]) -> bytes:
    info = f"{name.replace('-', '_')}-{number}.dist-info"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {number}"]
    metadata += [f"Requires-Dist: {line}" for line in requires]
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo(f"{info}/METADATA"), "\n".join(metadata) + "\n")
        archive.writestr(zipfile.ZipInfo(f"{info}/WHEEL"), "Wheel-Version: 1.0\n")
    return buffer.getvalue()
