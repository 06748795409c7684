"""Runs checks whose cost a tenant controls in child processes. This module is also the program of those processes.

A schema or a rule can demand any amount of work, and the libraries that apply them cannot be interrupted. A thread
would not help, because they hold the GIL. So the kernel limits each check's CPU time and memory, and a check that
exceeds a limit ends only its own process. A namespace uses one process at a time.
"""

import asyncio
import os
import pickle
import resource
import select
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

from hivelet import limits
from hivelet.base.pacing import yield_if_slow

T = TypeVar("T")

_PROCESSES = 4
_LEFTOVER_BYTES = 24 * limits.MIB
_IDLE_SECONDS = 600
_INHERITED_VARIABLES = ("PATH", "PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH")
TOO_COSTLY = f"it needs over {limits.CHECK_SECONDS} s of CPU or {limits.mib(limits.CHECK_BYTES)} of memory"


class TooCostly(Exception):
    """Raised when a check exceeds its limit of CPU time or memory."""


class _CheckerProcess:
    def __init__(self, namespace: str) -> None:
        self.namespace = namespace
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # A crashing library's error output may quote the value that it was checking.
            stderr=subprocess.DEVNULL,
            env={name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ},
            start_new_session=True,
        )

    def ask(self, request: bytes) -> tuple[Any, BaseException | None] | None:
        """Returns a check's result and its exception, or None if the process had exited before it took the request."""
        assert self._child.stdin
        assert self._child.stdout
        taken = False
        try:
            self._child.stdin.write(request)
            self._child.stdin.flush()
            taken = bool(self._child.stdout.read(1))
            return cast(tuple[Any, BaseException | None], pickle.load(self._child.stdout))
        except (OSError, EOFError, pickle.UnpicklingError):
            self._child.kill()
            self._child.communicate()
            if taken:
                raise TooCostly(TOO_COSTLY) from None
            return None


_threads = ThreadPoolExecutor(_PROCESSES, "checker")
_idle: list[_CheckerProcess] = []
_pool_lock = threading.Lock()
_running = 0
_namespace_locks: WeakValueDictionary[tuple[int, str], asyncio.Lock] = WeakValueDictionary()


def _idle_process(namespace: str) -> _CheckerProcess | None:
    """Takes an idle process for a namespace, or returns None if a new process should be started.

    While the pool has room, a namespace uses only its own process, so that it never waits for a restart that another
    namespace has caused.
    """
    global _running
    with _pool_lock:
        _running += 1
        own = [each for each in _idle if each.namespace == namespace]
        if choices := own or (_idle if _running + len(_idle) > _PROCESSES else []):
            _idle.remove(process := choices[0])
            process.namespace = namespace
            return process
    return None


def _ask(namespace: str, request: bytes) -> tuple[Any, BaseException | None]:
    global _running
    process, reply = _idle_process(namespace), None
    try:
        if not (process and (reply := process.ask(request))):
            reply = (process := _CheckerProcess(namespace)).ask(request)
        if reply is None:
            raise ChildProcessError("The process that checks schemas and rules does not start.")
        return reply
    finally:
        with _pool_lock:
            _running -= 1
            _idle.extend([process] if process and reply else [])


async def confined(namespace: str, check: Callable[..., T], *arguments: object) -> T:
    """Calls a module-level function in a child process. Raises what the function raises, or `TooCostly`."""
    loop = asyncio.get_running_loop()
    lock = _namespace_locks.setdefault((id(loop), namespace), asyncio.Lock())
    await lock.acquire()
    try:
        await yield_if_slow()
        request = pickle.dumps((check, pickle.dumps(arguments)))
        asking = loop.run_in_executor(_threads, _ask, namespace, request)
    except BaseException:
        lock.release()
        raise
    # The lock is held until the check ends, so that a canceled caller cannot let its namespace use a second process.
    asking.add_done_callback(lambda _: lock.release())
    result, error = await asyncio.shield(asking)
    if error:
        raise error
    return cast(T, result)


def _data_bytes() -> int:
    """Returns the size of the process's data segment. It returns 0 except on Linux, which alone can limit that size."""
    with suppress(OSError):
        return int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    return 0


def _serve() -> None:
    source, sink, modules = cast(BufferedReader, sys.stdin.buffer), sys.stdout.buffer, set[str]()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    imported, hard = 0, resource.getrlimit(resource.RLIMIT_DATA)[1]
    while select.select([source], [], [], _IDLE_SECONDS)[0] and source.peek(1):
        check, arguments = pickle.load(source)
        if check.__module__ not in modules:
            modules.add(check.__module__)
            if imported := _data_bytes():
                resource.setrlimit(resource.RLIMIT_DATA, (imported + limits.CHECK_BYTES, hard))
        sink.write(b".")
        sink.flush()
        # With no handler, this signal ends the process, in the middle of any library's code.
        signal.setitimer(signal.ITIMER_PROF, limits.CHECK_SECONDS)
        reply: tuple[Any, Exception | None]
        try:
            reply = (check(*pickle.loads(arguments)), None)
        except MemoryError:
            return
        except Exception as error:
            reply = (None, error)
        signal.setitimer(signal.ITIMER_PROF, 0)
        pickle.dump(reply, sink)
        sink.flush()
        # Memory that one check leaves behind would count against the next check, which may be another namespace's.
        if _data_bytes() > imported + _LEFTOVER_BYTES:
            return


if __name__ == "__main__":
    _serve()
