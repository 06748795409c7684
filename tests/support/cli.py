"""The command line, as a user runs it."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.support.launch.forks import ForkedProcess, can_fork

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
async def started(*args, cwd=None, env=None, program=None, stdin=None):
    """Starts `hivelet` from the fork server. A test of its start-up, or of its children, passes `program=HIVELET`."""
    environment = {**os.environ, **(env or {})}
    if program is None and can_fork(env or {}):
        process = await ForkedProcess.start(["hivelet", *args], cwd or Path.cwd(), environment, stdin)
    else:
        pipe, stdin = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL if stdin is None else stdin
        process = await asyncio.create_subprocess_exec(
            program or HIVELET, *map(str, args), stdin=stdin, stdout=pipe, stderr=pipe, cwd=cwd, env=environment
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
