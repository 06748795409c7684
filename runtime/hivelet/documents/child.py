"""Parses a document in a child process. This module is also the program of that process.

A small file can demand any amount of memory or time, and can crash a parser that is written in C. So each file gets a
process of its own, with limits that the kernel enforces, and the worker never imports a parser.
"""

import asyncio
import os
import pickle
import resource
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Literal

from hivelet.documents import limits, refusals
from hivelet.documents.detection import BinaryFormat
from hivelet.documents.types import ParsedDocument
from hivelet.errors import HiveletError

_INHERITED_VARIABLES = ("PATH", "PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH")
_POLL_SECONDS = 0.05
_LXML_MEMORY = ("lxml.etree", 2)
_OUT_OF_MEMORY = 3
"""The exit status of a child that has used too much memory."""

# Each thread runs one child at a time. The children of all event loops in this process share these threads.
_threads = ThreadPoolExecutor(limits.READERS, "document")


def _too_slow() -> HiveletError:
    most = f"{limits.READER_CPU_SECONDS} s of CPU time or {limits.READER_SECONDS} s in all"
    return refusals.too_large(f"It takes over {most}. Split it.")


def _run_child(arguments: list[str], canceled: threading.Event) -> ParsedDocument:
    inherited = {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ}
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, str(os.getpid()), str(limits.READER_CPU_SECONDS), *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        # A parser's warnings may quote the document.
        stderr=subprocess.DEVNULL,
        # A fixed seed keeps the order of sets, and so the result, the same each time.
        env={**inherited, "PYTHONHASHSEED": "0", "PYTHONUTF8": "1"},
        start_new_session=True,
    ) as child:
        deadline, output = time.monotonic() + limits.READER_SECONDS, None
        while output is None:
            if canceled.is_set() or time.monotonic() > deadline:
                child.kill()
                raise _too_slow()
            with suppress(subprocess.TimeoutExpired):
                output, _ = child.communicate(timeout=_POLL_SECONDS)
    if child.returncode == -signal.SIGPROF:
        raise _too_slow()
    # PDFium stops itself with one of these signals when it gets no more memory.
    if child.returncode in (_OUT_OF_MEMORY, -signal.SIGKILL, -signal.SIGABRT, -signal.SIGTRAP, -signal.SIGILL):
        raise refusals.out_of_memory()
    if child.returncode < 0:
        raise refusals.corrupt()
    if child.returncode:
        raise ChildProcessError("The process that reads documents does not start. Install Hivelet again.")
    reply: ParsedDocument | HiveletError = pickle.loads(output)
    if isinstance(reply, HiveletError):
        raise reply
    return reply


async def parse_in_child(format: BinaryFormat | Literal["html"], path: Path, *options: str) -> ParsedDocument:
    """Calls the function `parse` of a format's module in a new process, which ends if the caller is canceled."""
    canceled = threading.Event()
    try:
        arguments = [format, str(path.absolute()), *options]
        return await asyncio.get_running_loop().run_in_executor(_threads, _run_child, arguments, canceled)
    finally:
        canceled.set()


def _watch(parent: int) -> None:
    """Ends this process when its parent has died. On macOS, whose kernel cannot limit memory, it does that too."""
    while os.getppid() == parent:
        if sys.platform == "darwin" and resource.getrusage(resource.RUSAGE_SELF).ru_maxrss > 2 * limits.READER_BYTES:
            os._exit(_OUT_OF_MEMORY)
        time.sleep(_POLL_SECONDS)
    os._exit(1)


def _confine(parent: int, cpu_seconds: float) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        # This fails only if the limit is lower already.
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_DATA, (limits.READER_BYTES, limits.READER_BYTES))
    # With no handler, this signal ends the process, in the middle of any library's code.
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    threading.stack_size(256 * 1024)
    threading.Thread(target=_watch, args=(parent,), daemon=True).start()


def _serve(parent: str, cpu_seconds: str, format: str, path: str, *options: str) -> None:
    _confine(int(parent), float(cpu_seconds))
    # Whatever a parser prints must not end up in the reply.
    sink = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # openpyxl imports NumPy if it can, and NumPy's buffers would take most of the memory.
    sys.modules["numpy"] = None  # type: ignore[assignment]
    # A web page may have hundreds of unclosed tags, each of which nests the rest of the page.
    sys.setrecursionlimit(10_000)
    parse = import_module(f"hivelet.documents.formats.{format}").parse
    reply: ParsedDocument | HiveletError
    try:
        reply = parse(Path(path), *options)
    except HiveletError as error:
        reply = error
    except (MemoryError, ImportError):
        raise
    except RecursionError:
        reply = refusals.too_large("Its parts are nested too deeply. Save it as PDF or as plain text.")
    except Exception as error:
        # The XML parsers and Pillow report a lack of memory with errors of their own.
        is_memory = (
            "memory" in str(error).lower() or (type(error).__module__, getattr(error, "code", 0)) == _LXML_MEMORY
        )
        reply = refusals.out_of_memory() if is_memory else refusals.corrupt()
    with sink:
        pickle.dump(reply, sink)


if __name__ == "__main__":
    try:
        _serve(*sys.argv[1:])
    except MemoryError:
        os._exit(_OUT_OF_MEMORY)
    os._exit(0)
