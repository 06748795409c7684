"""`hivelet dev`, as a user starts it."""

import asyncio
import json
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import yaml

from benchmarks.load import Endpoint

HIVELET = Path(sys.executable).with_name("hivelet")


@dataclass(frozen=True)
class Dev:
    url: str
    token: str
    gateway: psutil.Process

    def endpoint(self, name: str) -> Endpoint:
        return Endpoint(int(self.url.rpartition(":")[2]), f"/a2a/default/{name}", self.token)

    @property
    def redis(self) -> psutil.Process:
        return next(each for each in self.gateway.children() if each.name() == "redis-server")

    @property
    def workers(self) -> list[psutil.Process]:
        return [each for each in self.gateway.children() if each.cmdline()[-2:] == ["serve", "worker"]]


@asynccontextmanager
async def dev(*documents: Any) -> AsyncIterator[Dev]:
    with tempfile.TemporaryDirectory() as folder:
        (manifests := Path(folder, "manifests")).mkdir()
        (manifests / "all.yaml").write_text(yaml.safe_dump_all(documents))
        process = await asyncio.create_subprocess_exec(
            HIVELET, "dev", manifests, "--port", "0", "--json", cwd=folder, stdout=asyncio.subprocess.PIPE
        )
        try:
            assert process.stdout
            said = json.loads(await process.stdout.readline())
            yield Dev(said["url"], said["token"], psutil.Process(process.pid))
        finally:
            process.terminate()
            await process.wait()
