"""Real servers, as child processes on loopback."""

import itertools
import os
import random
import socket
import subprocess
from contextlib import asynccontextmanager, suppress

import rattler
from filelock import AsyncFileLock
from platformdirs import user_cache_path

from hivelet.base import children
from tests.support.waiting import until

# Each test process has a thousand of its own.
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
