"""Install conda-forge's micromamba into the given folder. The tests use it as a judge."""

import asyncio
import sys

import rattler


async def main(prefix: str) -> None:
    records = await rattler.solve(
        ["conda-forge"], ["micromamba"], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=False)


asyncio.run(main(sys.argv[1]))
