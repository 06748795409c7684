"""Runs Python code in a Jupyter kernel, which keeps its variables from one call to the next."""

import asyncio
import base64
import contextvars
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import Empty
from typing import TYPE_CHECKING, Any

from hivelet.base.children import ProcessGroup
from hivelet.base.values import Json
from hivelet.errors import HiveletError, Reason
from hivelet.sdk.tools import programs

if TYPE_CHECKING:
    from jupyter_client.asynchronous.client import AsyncKernelClient

_START_SECONDS, _INTERRUPT_SECONDS, _POLL_SECONDS, _FILE_POLL_SECONDS = 60, 5, 0.2, 0.02
_SHOWN_FIGURES = 20
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_GONE = "Its variables are gone, and the next call starts a new one."
_OPTIONS = (
    "--ip=127.0.0.1",
    "--InteractiveShell.xmode=Plain",
    "--InteractiveShell.colors=nocolor",
    "--InteractiveShell.cache_size=0",
    "--HistoryManager.enabled=False",
    # The code prints straight to files. ipykernel's own streams would deliver a child process's output late.
    "--IPKernelApp.outstream_class=None",
)
# Each call starts in the workspace, and sees the modules that other tools have edited since.
# `display()` prints its text at once, so that it keeps its place among the other lines.
_BEFORE_CALL = """\
def _before_call(root, text):
    import importlib, io, os, sys
    os.chdir(root)
    sys.stdin = io.StringIO(text)
    importlib.invalidate_caches()
    if "IPython.extensions.autoreload" not in sys.modules:
        get_ipython().run_line_magic("load_ext", "autoreload")
        get_ipython().run_line_magic("autoreload", "2")
        def print_text(message):
            data = message["content"].get("data", {{}})
            return print(data["text/plain"]) if "text/plain" in data and "image/png" not in data else message
        get_ipython().display_pub.register_hook(print_text)
    if root not in sys.path:
        sys.path.insert(0, root)
_before_call({!r}, {!r})
del _before_call"""


@dataclass
class _Execution:
    """Collects what the kernel publishes about one piece of code, and adds its texts to what the code printed."""

    id: str
    folder: Path
    figures: list[bytes] = field(default_factory=list)
    exit_code: int = 0
    is_done: bool = False

    def add(self, message: dict[str, Any]) -> None:
        if message["parent_header"].get("msg_id") != self.id:
            return
        kind, content, (stdout, stderr) = message["msg_type"], message["content"], programs.streams(self.folder)
        if kind in ("execute_result", "display_data"):
            if "image/png" not in content["data"]:
                _append(stdout, content["data"].get("text/plain", ""))
            elif len(self.figures) < _SHOWN_FIGURES:
                self.figures.append(base64.b64decode(content["data"]["image/png"]))
        elif kind == "error":
            if content["ename"] == "SystemExit" and re.fullmatch(r"\d{0,3}|None", content["evalue"]):
                self.exit_code = int(content["evalue"].replace("None", "") or 0)
            else:
                _append(stderr, _COLOUR.sub("", "\n".join(each.rstrip("\n") for each in content["traceback"])))
                self.exit_code = 1
        elif kind == "status":
            self.is_done = content["execution_state"] == "idle"


def _append(file: Path, line: str) -> None:
    with file.open("a", encoding="utf-8", errors="replace") as stream:
        stream.write(f"{line}\n")


def _clear(folder: Path) -> None:
    for file in programs.streams(folder):
        os.truncate(file, 0)


def _load_connection(client: "AsyncKernelClient") -> bool:
    """Connects the client, and returns True, if the kernel has written all of its connection file."""
    try:
        client.load_connection_file()
    except (FileNotFoundError, json.JSONDecodeError):
        return False
    client.start_channels(stdin=False, hb=False, control=False)
    return True


async def _answers(client: "AsyncKernelClient") -> bool:
    """Returns whether the kernel has started, and the client's subscription to its messages has reached it.

    The kernel's welcome does not count, because it comes while the kernel is still printing its own notices.
    """
    client.kernel_info()
    try:
        message = await client.get_iopub_msg(timeout=_POLL_SECONDS)
    except Empty:
        return False
    return bool(message["parent_header"].get("msg_type") == "kernel_info_request")


class Kernel:
    """Starts ipykernel on first use, and again after it has died."""

    def __init__(self) -> None:
        self._running: tuple[ProcessGroup, AsyncKernelClient, Path] | None = None
        self._has_variables = False
        """Whether the model believes that there are variables, so that it must be told if a new kernel starts."""
        self._is_busy = False
        """Whether the kernel has not finished starting or running code. A call that ends meanwhile kills it."""

    async def _start(self, root: Path) -> None:
        from jupyter_client.asynchronous.client import AsyncKernelClient

        folder = Path(tempfile.mkdtemp(prefix="hivelet-kernel-"))
        # The kernel writes this file, with its key and ports. A port that was chosen for it could be taken meanwhile.
        file = str(folder / "kernel.json")
        variables = programs.environment() | {
            "IPYTHONDIR": str(folder),
            "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        }
        command = [sys.executable, "-P", "-m", "ipykernel_launcher", "-f", file, *_OPTIONS]
        stdout, stderr = programs.streams(folder)
        with stdout.open("ab") as output, stderr.open("ab") as errors:
            group = await ProcessGroup.start(command, root, variables, (subprocess.DEVNULL, output, errors))
        client = AsyncKernelClient(connection_file=file)
        self._running = group, client, folder
        with suppress(TimeoutError):
            async with asyncio.timeout(_START_SECONDS):
                while not group.exited.done() and not _load_connection(client):
                    await asyncio.sleep(_FILE_POLL_SECONDS)
                while not group.exited.done():
                    if await _answers(client):
                        _clear(folder)
                        return
        raise HiveletError(Reason.TOOL_ERROR, "The Python kernel does not start. Check the sandbox's image and memory.")

    def stop(self) -> None:
        if self._running:
            (group, client, folder), self._running = self._running, None
            group.kill()
            client.stop_channels()
            shutil.rmtree(folder, ignore_errors=True)

    async def _collect(self, execution: _Execution) -> None:
        """Reads the kernel's messages until the code has ended or the kernel has died."""
        assert self._running
        group, client, _ = self._running
        while not execution.is_done:
            try:
                execution.add(await client.get_iopub_msg(timeout=_POLL_SECONDS))
                # A message that is ready takes no wait, so a flood of them would hold up the worker's heartbeat.
                await asyncio.sleep(0)
            except Empty:
                if group.exited.done():
                    return
        while await client.shell_channel.msg_ready():
            await client.get_shell_msg()

    async def _execute(self, code: str, seconds: float | None) -> tuple[_Execution, str]:
        """Returns what the code gave, and a note if it did not end on its own."""
        assert self._running
        group, client, folder = self._running
        execution = _Execution(client.execute(code, allow_stdin=False, stop_on_error=False), folder)
        # In a context of its own, this is not canceled with the call, so it still sees the interrupted code end.
        collecting = asyncio.create_task(self._collect(execution), context=contextvars.Context())
        self._is_busy = True
        try:
            try:
                stopped = await programs.follow(collecting, folder, seconds)
            finally:
                if not collecting.done():
                    with suppress(ProcessLookupError):
                        os.killpg(group.pid, signal.SIGINT)
                    await asyncio.wait([collecting], timeout=_INTERRUPT_SECONDS)
                self._is_busy = not execution.is_done
            if stopped:
                execution.exit_code = programs.STOPPED
                killed = "" if execution.is_done else f" The Python kernel had to be killed. {_GONE}"
                return execution, stopped + killed
            await collecting
        finally:
            collecting.cancel()
        if execution.is_done:
            return execution, ""
        execution.exit_code = group.exited.result() or 1
        cause = ", most likely for lack of memory" if execution.exit_code == -signal.SIGKILL else ""
        return execution, f"The Python kernel died{cause}. {_GONE}"

    async def run(
        self, root: Path, code: str, input: Json, seconds: float | None
    ) -> tuple[dict[str, Json], list[bytes]]:
        """Returns what `run_python` gives, and the figures that the code showed, as PNG."""
        before = ""
        try:
            if self._running and self._running[0].exited.done():
                self.stop()
            if self._running is None:
                before = (
                    "[The Python kernel has been restarted, so its variables are gone.]" if self._has_variables else ""
                )
                self._is_busy = True
                await self._start(root)
            assert self._running
            self._running[1].execute(
                _BEFORE_CALL.format(str(root), json.dumps(input)), silent=True, stop_on_error=False
            )
            self._has_variables = True
            execution, note = await self._execute(code, seconds)
            stdout, stderr = programs.printed(execution.folder)
            self._has_variables = execution.is_done
        finally:
            if self._is_busy:
                self.stop()
            elif self._running:
                _clear(self._running[2])
        stderr = programs.joined(before, stderr, note)
        return {"stdout": stdout, "stderr": stderr, "exitCode": execution.exit_code}, execution.figures
