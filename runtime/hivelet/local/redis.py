"""Finds or downloads a real Redis, and runs it as a child process."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import get_args
from urllib.parse import quote

from filelock import AsyncFileLock
from platformdirs import user_cache_path
from uv import find_uv_bin

from hivelet.base import children
from hivelet.base.saving import NO_ROOM, full_disk
from hivelet.errors import HiveletError, Reason, suggest
from hivelet.gateway.storage.checks import Loss
from hivelet.local.packages import index_variables

_MAJOR = 8
_RATTLER = "py-rattler>=0.30,<1"
_INSTALL_HINT = f"Install Redis {_MAJOR}, or set HIVELET_REDIS_URL."
_PROBE_BYTES = 64 * 1024
_RETRY_SECONDS = 1


def accepted_losses(*, keeps_state: bool) -> list[str]:
    """Returns the kinds of data loss that are accepted from the Redis in HIVELET_REDIS_URL.

    A command that keeps no state needs no append-only file.
    """
    names = os.environ.get("HIVELET_REDIS_ACCEPT_LOSS", "").replace(",", " ").split()
    for name in (name for name in names if name not in get_args(Loss)):
        message = f"HIVELET_REDIS_ACCEPT_LOSS has the unknown value `{name}`. {suggest(name, get_args(Loss))}"
        raise HiveletError(Reason.INVALID_INPUT, message)
    return names if keeps_state else [*names, "noAppendOnlyFile"]


def _check_disk(data: Path) -> None:
    """Raises an error if the disk is full. Redis cannot report that itself, because its log is on the same disk."""
    try:
        with tempfile.TemporaryFile(dir=data, buffering=0) as probe:
            for _ in range(2):
                probe.write(os.urandom(_PROBE_BYTES))
            os.fsync(probe.fileno())
    except OSError as error:
        if error.errno in NO_ROOM:
            raise full_disk(data) from None


def _on_path() -> str | None:
    """Some systems install Valkey as `redis-server`. It is passed over, because neither reads the other's files."""
    if program := shutil.which("redis-server"):
        banner = subprocess.run([program, "--version"], capture_output=True, text=True, check=False).stdout
        if (version := re.match(r"Redis server v=(\d+)", banner)) and int(version[1]) >= _MAJOR:
            return program
    return None


def _cached() -> Path:
    return user_cache_path("hivelet", ensure_exists=True) / f"redis-{_MAJOR}"


def installed_server() -> str | None:
    """Returns the path of a suitable `redis-server` that is on PATH or in the cache, or None if there is none."""
    return _on_path() or (str(_cached() / "bin" / "redis-server") if (_cached() / ".complete").exists() else None)


async def find_server(echo: Callable[[str], None]) -> str:
    """Returns the path of `redis-server`, after downloading it from conda-forge if necessary."""
    if program := installed_server():
        return program
    prefix = _cached()
    complete = prefix / ".complete"
    async with AsyncFileLock(f"{prefix}.lock"):
        if not complete.exists():
            echo(f"Fetching Redis {_MAJOR} from conda-forge into {prefix}, once.")
            await _fetch(prefix)
            complete.touch()
    return str(prefix / "bin" / "redis-server")


async def _fetch(prefix: Path) -> None:
    """Downloads Redis with py-rattler. That takes 90 MB and is needed once, so uv installs it only for the while."""
    uv = [find_uv_bin(), "run", "--quiet", "--no-project", "--isolated", "--no-cache", "--python", sys.executable]
    program = ["python", "-P", str(Path(__file__).with_name("conda_install.py")), f"redis-server={_MAJOR}", str(prefix)]
    with tempfile.TemporaryFile() as log:
        group = await children.ProcessGroup.start(
            [*uv, "--with", _RATTLER, *program],
            prefix.parent,
            {**os.environ, **index_variables(), "NO_COLOR": "1"},
            (subprocess.DEVNULL, log, log),
        )
        try:
            await asyncio.wait([group.exited])
        finally:
            group.kill()
        if group.exited.result():
            log.seek(0)
            said = re.sub(r"(?<=://)[^/\s@]+@", "", " ".join(log.read().decode(errors="replace").split()))
            raise HiveletError(Reason.UNAVAILABLE, f"Cannot fetch Redis ({said}). {_INSTALL_HINT}")


async def start_server(program: str, data: Path, socket: Path) -> children.Child:
    """Starts Redis, and waits until it answers. It listens on no port, only on a socket that belongs to the user."""
    data.mkdir(parents=True, exist_ok=True)
    _check_disk(data)
    options = {
        "port": "0",
        "unixsocket": str(socket),
        "unixsocketperm": "600",
        "appendonly": "yes",
        "appendfsync": "always",
        "maxmemory-policy": "noeviction",
        "save": "",
    }
    log = data / "redis.log"
    with log.open("wb") as output:
        flags = [part for name, value in options.items() for part in (f"--{name}", value)]
        child = await children.start([program, *flags], data, {"LC_ALL": "C"}, output.fileno())
    try:
        while not await _answers_ping(socket):
            if child.status is not None:
                _check_disk(data)
                last = " ".join(log.read_text(errors="replace").splitlines()[-3:])
                raise HiveletError(Reason.UNAVAILABLE, f"Redis did not start: {last} {_INSTALL_HINT}")
            await asyncio.sleep(0.01)
    except BaseException:
        await child.kill()
        raise
    return child


async def _answers_ping(socket: Path) -> bool:
    with suppress(OSError):
        reader, writer = await asyncio.open_unix_connection(socket)
        try:
            writer.write(b"PING\r\n")
            return await reader.readline() == b"+PONG\r\n"
        finally:
            writer.close()
    return False


def url_of(socket: Path) -> str:
    return f"unix://{quote(str(socket))}"


@asynccontextmanager
async def redis_url(data: Path, socket: Path, echo: Callable[[str], None]) -> AsyncIterator[str]:
    """Yields HIVELET_REDIS_URL if that is set. Otherwise it starts a Redis, keeps it running, and yields its URL."""
    if url := os.environ.get("HIVELET_REDIS_URL"):
        yield url
        return
    program = await find_server(echo)
    child = await start_server(program, data, socket)

    async def start_again() -> children.Child:
        last_reason = ""
        while True:
            try:
                return await start_server(program, data, socket)
            except HiveletError as error:
                if error.reason != last_reason:
                    echo(f"{error.message} Runs wait until Redis is back.")
                last_reason = error.reason
            await asyncio.sleep(_RETRY_SECONDS)

    async def restart_on_exit() -> None:
        nonlocal child
        while True:
            status = await asyncio.shield(child.exited)
            try:
                _check_disk(data)
                echo(f"Redis exited with status {status}. Starting it again.")
            except HiveletError:
                echo("Redis stopped, because it cannot write.")
            child = await start_again()
            echo("Redis is back.")

    restarting = asyncio.create_task(restart_on_exit())
    try:
        yield url_of(socket)
    finally:
        restarting.cancel()
        # Every write is on disk already, so Redis needs no graceful shutdown.
        await child.kill()
