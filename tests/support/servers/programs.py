"""Real servers, as child processes on loopback."""

import asyncio
import itertools
import os
import random
import shlex
import socket
import subprocess
import tempfile
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

import pytest
import rattler
from filelock import AsyncFileLock
from platformdirs import user_cache_path

from hivelet.base import children
from tests.support.waiting import until

# Each test process has a thousand of its own.
VALKEY = "valkey-server=9"
_FIRST_PORT = 20_000 + 1_000 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_PORTS = itertools.cycle(random.sample(range(_FIRST_PORT, _FIRST_PORT + 1_000), 1_000))


def free_port():
    """Returns a port below the ephemeral range, so that no outgoing connection takes it before a server does."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := next(_PORTS))):
            return port


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


async def from_conda_forge(package):
    prefix = user_cache_path("hivelet-tests", ensure_exists=True) / package
    async with AsyncFileLock(f"{prefix}.lock"):
        if not (prefix / ".complete").exists():
            records = await rattler.solve(["conda-forge"], [package], virtual_packages=rattler.VirtualPackage.detect())
            await rattler.install(records, prefix, show_progress=False)
            (prefix / ".complete").touch()
    return prefix / "bin"


@contextmanager
def valkey_as_redis():
    """Puts Valkey on PATH as `redis-server`, with Redis's banner, so that the tests and their commands start it."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        valkey, script = Path(folder, "valkey", "redis-server"), Path(folder, "redis-server")
        valkey.parent.mkdir()
        valkey.symlink_to(asyncio.run(from_conda_forge(VALKEY)) / "valkey-server")
        banner = '[ "$1" = --version ] && echo "Redis server v=8" && exit'
        script.write_text(f'#!/bin/sh\n{banner}\nexec {shlex.quote(str(valkey))} "$@"\n')
        script.chmod(0o755)
        patch.setenv("PATH", folder, prepend=os.pathsep)
        yield


@asynccontextmanager
async def server(folder, port, *command, environment=None):
    folder.mkdir(exist_ok=True)
    child = await children.start(
        list(map(str, command)), folder, {"LC_ALL": "C", **(environment or {})}, subprocess.DEVNULL
    )
    try:
        await until(lambda: listens(port))
        yield child
    finally:
        await child.kill()
