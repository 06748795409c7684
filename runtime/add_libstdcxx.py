"""For the image: the CEL wheel needs libstdc++, which a base without apt may lack."""

import asyncio
import os
import shutil
import tempfile
from pathlib import Path

import rattler


async def main(prefix: Path) -> None:
    records = await rattler.solve(["conda-forge"], ["libstdcxx=14"], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)
    shutil.copy(prefix / "lib/libstdc++.so.6", "/usr/lib")


with tempfile.TemporaryDirectory() as folder:
    asyncio.run(main(Path(folder)))
# Rattler's threads can crash an interpreter that is shutting down: https://github.com/PyO3/pyo3-async-runtimes/issues/40
os._exit(0)
