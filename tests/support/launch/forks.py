"""Starts real processes through the fork server, which all the test processes share."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress

from hivelet.base import children
from tests.support.manifests import ROOT

_VARIABLE = "TESTS_FORK_SERVER"
_address = os.environ.get(_VARIABLE)


@contextmanager
def fork_server():
    """Runs the server, unless a parent process does. The server imports nothing until its first request."""
    global _address
    if _address:
        yield
        return
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        os.environ[_VARIABLE] = _address = f"{folder}/socket"
        listener.bind(_address)
        listener.listen()
        command = [sys.executable, "-m", "tests.support.launch.fork_server", str(listener.fileno())]
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "pass_fds": [listener.fileno()]}
        with subprocess.Popen(command, cwd=ROOT, start_new_session=True, **options):
            listener.close()
            yield


def can_fork(environment):
    """Only a new interpreter reads Python's own variables."""
    return _address and not any(name.startswith("PYTHON") for name in environment)


class ForkedChild:
    """Has the interface of `children.Child`."""

    def __init__(self, pid, reader, writer):
        self.pid, self._writer = pid, writer
        self.exited = asyncio.ensure_future(self._wait(reader))

    async def _wait(self, reader):
        try:
            return int(await reader.readline())
        finally:
            self._writer.close()

    @property
    def status(self):
        return self.exited.result() if self.exited.done() else None

    def send_signal(self, number):
        if not self.exited.done():
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    async def kill(self):
        self.send_signal(signal.SIGKILL)
        await asyncio.shield(self.exited)


async def fork(argv, folder, environment, stdin=None, stdout=1, stderr=2, unbuffered=False):
    """Starts `python -m argv[0]`. The three streams are file descriptors."""
    request = {"argv": list(map(str, argv)), "folder": str(folder), "environment": environment}
    client = socket.socket(socket.AF_UNIX)
    client.connect(_address)
    with open(os.devnull) as empty:
        socket.send_fds(client, [b"."], [empty.fileno() if stdin is None else stdin, stdout, stderr])
    reader, writer = await asyncio.open_unix_connection(sock=client)
    try:
        writer.write(json.dumps({**request, "unbuffered": unbuffered}).encode() + b"\n")
        return ForkedChild(int(await reader.readline()), reader, writer)
    except BaseException:
        writer.close()
        raise


async def start_worker(folder, variables, output=None):
    """Replaces `children.start_worker`."""
    if not can_fork(variables):
        return await children.start_worker(folder, variables, output)
    environment, streams = children.clean_environment(folder, variables), (output or 1, output or 2)
    return await fork(["hivelet", "serve", "worker"], folder, environment, None, *streams, unbuffered=True)


class ForkedProcess:
    """Has the parts of `asyncio.subprocess.Process` that the tests use."""

    def __init__(self, child, stdout, stderr):
        self._child, self.stdout, self.stderr = child, stdout, stderr
        self.pid, self.send_signal, self.terminate = child.pid, child.send_signal, child.terminate

    @classmethod
    async def start(cls, argv, folder, environment, stdin):
        (stdout, out), (stderr, err) = await _pipe(), await _pipe()
        try:
            return cls(await fork(argv, folder, environment, stdin, out, err), stdout, stderr)
        finally:
            os.close(out)
            os.close(err)

    @property
    def returncode(self):
        return self._child.status

    def kill(self):
        self.send_signal(signal.SIGKILL)

    async def wait(self):
        return await asyncio.shield(self._child.exited)

    async def communicate(self):
        out, err, _ = await asyncio.gather(self.stdout.read(), self.stderr.read(), self.wait())
        return out, err


async def _pipe():
    """Returns a reader, and the descriptor that writes to it."""
    ours, theirs = os.pipe()
    reader = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(ours, "rb")
    )
    return reader, theirs
