"""The hashes that a conda channel states today."""

import asyncio
from collections.abc import Iterable

from envgen.files import cache_dir
from envgen.net.http import Place, UnreachableError
from envgen.solve.solution import CondaPin

_SECONDS = 300


def stated_hashes(place: Place, pins: Iterable[CondaPin]) -> dict[str, str]:
    """SHA-256 by file name, for the packages that have the names of `pins`."""
    from rattler import Channel, Gateway, Subdir

    pins = list(pins)
    try:
        query = Gateway(cache_dir() / "repodata").query(
            [Channel(place.url)],
            [Subdir(subdir) for subdir in sorted({pin.subdir for pin in pins})],
            [pin.name for pin in pins],
            recursive=False,
        )
        answers = asyncio.run(asyncio.wait_for(query, _SECONDS))
    except Exception as error:  # rattler's errors have no common base
        raise UnreachableError(place, "its list of packages cannot be read") from error
    records = (record for answer in answers for record in answer)
    return {record.file_name: record.sha256.hex() for record in records if record.sha256}
