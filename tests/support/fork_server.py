"""Runs a Python module as a real process that has already imported the large libraries.

A new interpreter spends up to five seconds on imports, which is more than most tests spend on anything else.
"""

import asyncio
import multiprocessing
import os
import runpy
import signal
import sys
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.support.preload", __name__])


def _run(module, args, folder, environment, streams):
    for number, stream in enumerate(streams):
        os.dup2(stream.fileno(), number)
        stream.close()
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    sys.stdout = open(1, "w", closefd=False)  # noqa: SIM115
    sys.stderr = open(2, "w", buffering=1, errors="backslashreplace", closefd=False)  # noqa: SIM115
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = [module, *args]
    runpy.run_module(module, run_name="__main__")


class ForkedProcess:
    """Has the parts of `asyncio.subprocess.Process` that the tests use."""

    def __init__(self, process, stdout, stderr):
        self._process, self.pid = process, process.pid
        self.stdout, self.stderr = stdout, stderr

    @property
    def returncode(self):
        return self._process.exitcode

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    async def wait(self):
        while self.returncode is None:
            await asyncio.sleep(0.005)
        return self.returncode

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


async def fork(module, *args, cwd=None, env=None, stdin=None, capture=True):
    """Starts `python -m module`. `stdin` is a file descriptor. Without `capture`, the output goes where ours does."""
    outputs = [await _pipe() if capture else (None, os.dup(number)) for number in (1, 2)]
    descriptors = [os.open(os.devnull, os.O_RDONLY) if stdin is None else os.dup(stdin), *(fd for _, fd in outputs)]
    with ExitStack() as stack:
        # A Connection is the wrapper in which multiprocessing hands a descriptor to the child.
        streams = [stack.enter_context(Connection(each)) for each in descriptors]
        environment = {**os.environ, **(env or {})}
        process = _CONTEXT.Process(
            target=_run, args=(module, list(map(str, args)), cwd or os.getcwd(), environment, streams), daemon=True
        )
        await asyncio.to_thread(process.start)
    return ForkedProcess(process, *(reader for reader, _ in outputs))
