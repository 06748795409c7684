"""Real servers, as child processes on loopback."""

import socket
import subprocess
from contextlib import asynccontextmanager, suppress

import rattler
from filelock import AsyncFileLock
from platformdirs import user_cache_path

from hivelet.base import children
from tests.support.waiting import until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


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
