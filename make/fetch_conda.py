"""Unpacks one package of conda-forge, without its dependencies: NAME VERSION FOLDER."""

import asyncio
import sys

import rattler


async def fetch(name: str, version: str, folder: str) -> None:
    system = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [f"{name}=={version}"], virtual_packages=system)
    wanted = [record for record in records if record.name.normalized == name]
    await rattler.install(wanted, folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(fetch(*sys.argv[1:]))
