"""Child processes that cannot outlive their parent, however it dies."""

import asyncio
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

# The child leads a process group. Beside it, a shell waits for the end of a pipe that only the parent holds,
# and then kills that group. So the parent's exit, even by SIGKILL, takes the child and all its children.
_TETHER = 'exec 3<&0; (read _ <&3; kill -s KILL 0) >/dev/null 2>&1 & exec "$@" 3<&- </dev/null'
_INHERITED = (
    "PATH",
    "HOME",
    "LANG",
    "LC_ALL",
    "TZ",
    "PYTHONPATH",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "HIVELET_LOG_LEVEL",
)


class Child:
    def __init__(self, process: asyncio.subprocess.Process, tether: int) -> None:
        self.pid = process.pid
        self.exited = asyncio.ensure_future(process.wait())
        self._tether = os.fdopen(tether, "wb")
        self.exited.add_done_callback(lambda _: self._tether.close())

    @property
    def status(self) -> int | None:
        return self.exited.result() if self.exited.done() else None

    def terminate(self) -> None:
        """Asks it to stop."""
        if not self.exited.done():
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGTERM)

    async def kill(self) -> None:
        self._tether.close()
        await asyncio.shield(self.exited)


async def start(command: Sequence[str], folder: Path, variables: Mapping[str, str], output: int | None = None) -> Child:
    """The child gets a clean environment: it sees none of the keys in its parent's."""
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    theirs, ours = os.pipe()
    try:
        process = await asyncio.create_subprocess_exec(
            *("/bin/sh", "-c", _TETHER, "sh", *command),
            stdin=theirs,
            stdout=output,
            stderr=output,
            cwd=folder,
            env={**environment, "TMPDIR": str(folder), **variables},
            start_new_session=True,
        )
    except BaseException:
        os.close(ours)
        raise
    finally:
        os.close(theirs)
    return Child(process, ours)


async def start_worker(folder: Path, variables: Mapping[str, str], output: int | None = None) -> Child:
    return await start([sys.executable, "-u", "-P", "-m", "hivelet", "serve", "worker"], folder, variables, output)
