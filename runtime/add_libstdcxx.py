"""For the image: the CEL wheel needs libstdc++, which a base without apt may lack."""

import asyncio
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
