"""Installs a package from conda-forge, as `conda_install.py PACKAGE FOLDER`.

This program runs in an environment of its own, which has py-rattler and lacks Hivelet.
"""

import asyncio
import os
import sys

import rattler


async def install(package: str, folder: str) -> None:
    records = await rattler.solve(["conda-forge"], [package], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, folder, show_progress=False)


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(install(*sys.argv[1:]))
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
        status = 1
    # Rattler's threads can crash an interpreter that is shutting down.
    os._exit(status)
