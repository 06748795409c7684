"""Defines the built-in tools that run in the worker, inside the task's workspace, and lists all built-in tools.

The docstrings and field descriptions of the tool classes are sent to models.
"""

import asyncio
import io
import json
import os
import signal
import sys
import tempfile
from abc import abstractmethod
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from hivelet import limits
from hivelet.base.values import Json
from hivelet.capabilities.purposes import PurposeName
from hivelet.errors import HiveletError, Reason
from hivelet.sdk.runtime.log_capture import OUTPUT_BUFFER
from hivelet.sdk.tools.memory import MEMORY_TOOLS, MemoryTool

_TEXT_BYTES = limits.MIB
_STDERR_BYTES = 64 * 1024
_RELAY_SECONDS = 0.25
_TIMED_OUT = 124
"""The exit status of a program that ran out of time, which is the one that the `timeout` command uses."""


class BaseTool(BaseModel):
    """The base class of workspace tools. A tool's fields are its arguments, and its docstring is its description."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    @abstractmethod
    async def run(self, root: Path) -> Json: ...


def _inside(root: Path, path: str) -> Path:
    resolved = (root / path).resolve()
    if not resolved.is_relative_to(root):
        raise HiveletError(Reason.DENIED, f"`{path}` is outside the workspace. Use `inputs/...` or `outputs/...`.")
    return resolved


class ReadFile(BaseTool):
    """Reads a text file of the workspace. The task's files are in inputs/."""

    path: str = Field(description="Such as inputs/notes.txt")

    async def run(self, root: Path) -> str:
        file = _inside(root, self.path)
        if file.stat().st_size > _TEXT_BYTES:
            raise HiveletError(Reason.TOO_LARGE, f"`{self.path}` is over {limits.mib(_TEXT_BYTES)}. Read it with code.")
        return io.TextIOWrapper(io.BytesIO(content := file.read_bytes()), json.detect_encoding(content)).read()


class WriteFile(BaseTool):
    """Writes a text file in the workspace. Files in outputs/ go back to the caller."""

    path: str = Field(description="Such as outputs/report.md")
    content: str

    async def run(self, root: Path) -> str:
        file = _inside(root, self.path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(self.content.encode())
        return file.relative_to(root).as_posix()


class ListFiles(BaseTool):
    """Lists the files in a folder of the workspace and below it."""

    path: str = Field(".", description="The folder. The default is the whole workspace.")

    async def run(self, root: Path) -> list[str]:
        folder = _inside(root, self.path)
        if not folder.is_dir():
            raise HiveletError(Reason.TOOL_ERROR, f"`{self.path}` is no folder.")
        return sorted(file.relative_to(root).as_posix() for file in folder.rglob("*") if file.is_file())


async def _relay(process: asyncio.subprocess.Process, *files: Path) -> int:
    """Copies what a process writes to these files into the task's output, until it exits. Returns its exit status."""
    with ExitStack() as stack:
        streams = [stack.enter_context(file.open(encoding="utf-8", errors="replace")) for file in files]
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_RELAY_SECONDS):
                    await process.wait()
            code = process.returncode
            for stream in streams:
                if (size := os.fstat(stream.fileno()).st_size) - stream.tell() > limits.OUTPUT_BYTES:
                    stream.seek(size - limits.OUTPUT_BYTES)
                OUTPUT_BUFFER.get().write(stream.read(limits.OUTPUT_BYTES))
            if code is not None:
                return code


class RunPython(BaseTool):
    """Runs a Python program in the workspace, and gives what it printed. It reads inputs/ and writes outputs/."""

    code: str
    input: Any = Field(None, description="Handed to the program as JSON on standard input.")
    seconds: float | None = Field(None, gt=0, description="The program is stopped after this long.")

    async def run(self, root: Path) -> dict[str, Json]:
        with tempfile.TemporaryDirectory(prefix="hivelet-python-") as scratch:
            program, stdin_file, stdout_file, stderr_file = (
                Path(scratch, name) for name in ("main.py", "in", "out", "err")
            )
            program.write_bytes(self.code.encode())
            stdin_file.write_text(json.dumps(self.input))
            environment = {name: value for name, value in os.environ.items() if not name.startswith("HIVELET_")}
            # The streams are files, because a process that the code leaves running would hold a pipe open.
            with stdin_file.open("rb") as stdin, stdout_file.open("wb") as stdout, stderr_file.open("wb") as stderr:
                process = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-u", "-X", "utf8", program),
                    stdin=stdin,
                    stdout=stdout,
                    stderr=stderr,
                    cwd=root,
                    env=environment,
                )
            try:
                async with asyncio.timeout(self.seconds):
                    code = await _relay(process, stdout_file, stderr_file)
            except TimeoutError:
                return {"stdout": "", "stderr": f"Stopped after {self.seconds:g} seconds.", "exitCode": _TIMED_OUT}
            finally:
                if process.returncode is None:
                    process.kill()
            if code == -signal.SIGKILL:
                # The program most likely hit the memory limit. Under cgroup v1 the kernel kills only the child, and
                # Kubernetes reports the cause only once the container has exited, so the worker exits too.
                await OUTPUT_BUFFER.get().flush()
                os._exit(128 + signal.SIGKILL)
            if stdout_file.stat().st_size > _TEXT_BYTES:
                message = f"The code printed over {limits.mib(_TEXT_BYTES)}. Write that to a file in outputs/."
                raise HiveletError(Reason.TOO_LARGE, message)
            with stderr_file.open("rb") as stream:
                stream.seek(max(0, stderr_file.stat().st_size - _STDERR_BYTES))
                tail = stream.read().decode(errors="replace").replace(str(program), program.name)
            return {"stdout": stdout_file.read_bytes().decode(errors="replace"), "stderr": tail, "exitCode": code}


class RecommendTool(BaseModel):
    """Finds the best, best-value, fastest and cheapest model for a purpose, and the best agents, from live data."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    purpose: PurposeName = Field(description="coding, math, proposal (business proposals), or general.")


TOOLS: dict[str, type[BaseTool | MemoryTool | RecommendTool]] = {
    "read_file": ReadFile,
    "write_file": WriteFile,
    "list_files": ListFiles,
    "run_python": RunPython,
    "recommend": RecommendTool,
    **MEMORY_TOOLS,
}
