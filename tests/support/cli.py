"""The command line, as a user runs it."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.support.fork_server import fork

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
    """Starts `hivelet` from the fork server. A test of the program's own start-up passes `program=HIVELET`."""
    if program is None:
        assert not any(name.startswith("PYTHON") for name in env or {}), "Only a new interpreter reads this variable."
        process = await fork("hivelet", *args, cwd=cwd, env=env, stdin=stdin)
    else:
        pipe, stdin = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL if stdin is None else stdin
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
