"""The command line, as a user runs it."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

HIVELET = str(Path(sys.executable).with_name("hivelet"))


@dataclass
class Done:
    status: int
    out: str
    err: str

    @property
    def run(self):
        return json.loads(self.out)


@asynccontextmanager
async def started(*args, cwd=None, env=None, program=HIVELET, stdin=asyncio.subprocess.DEVNULL):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        program, *map(str, args), stdin=stdin, stdout=pipe, stderr=pipe, cwd=cwd, env={**os.environ, **(env or {})}
    )
    try:
        yield process
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()


async def finished(process):
    out, err = await process.communicate()
    return Done(process.returncode, out.decode(), err.decode())


async def hivelet(*args, **options):
    async with started(*args, **options) as process:
        return await finished(process)


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found
