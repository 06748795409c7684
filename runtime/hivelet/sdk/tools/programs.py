"""Runs a model's Python program or shell command as a process, in a zombie."""

import asyncio
import json
import math
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from hivelet import limits
from hivelet.base.children import ProcessGroup
from hivelet.base.values import Json
from hivelet.errors import HiveletError, Reason
from hivelet.sdk.runtime.log_capture import OUTPUT_BUFFER

STDOUT_BYTES = limits.MIB
STDERR_BYTES = 64 * 1024
STOPPED = 124
"""The exit status of a program that Hivelet stopped, which is the one that the `timeout` command uses."""
_PRINTED_BYTES = 64 * limits.MIB
_RELAY_SECONDS = 0.25


def environment() -> dict[str, str]:
    """Returns the variables for a model's code. `python` is this interpreter, and leaves no caches among the files."""
    found = {name: value for name, value in os.environ.items() if not name.startswith("HIVELET_")}
    path = os.pathsep.join([str(Path(sys.executable).parent), found.get("PATH", os.defpath)])
    return found | {"PATH": path, "PYTHONDONTWRITEBYTECODE": "1", "PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1"}


def joined(*texts: str) -> str:
    """Joins texts so that each starts on a line of its own."""
    *first, last = [each for each in texts if each] or [""]
    return "".join(each if each.endswith("\n") else f"{each}\n" for each in first) + last


def _ends(file: Path, most: int, *, start: bool) -> str:
    """Returns a file's text. Of a long one it returns the end and, with `start`, also the start."""
    head, size = most // 2 if start else 0, file.stat().st_size
    with file.open("rb") as stream:
        if size <= most:
            return stream.read(most).decode(errors="replace")
        first = stream.read(head)
        stream.seek(size - (most - head))
        gap = f"[{size - most} bytes are left out here. Write long output to a file.]\n"
        return joined(first.decode(errors="replace"), gap, stream.read(most - head).decode(errors="replace"))


def streams(folder: Path) -> tuple[Path, Path]:
    """Names the files for stdout and stderr. A pipe would be held open by a process that is left running."""
    return folder / "out", folder / "err"


async def follow(ended: asyncio.Future[Any], folder: Path, seconds: float | None) -> str:
    """Copies what code prints into the task's output until it has ended. If it must be stopped first, returns why."""
    clock = asyncio.get_running_loop().time
    deadline = math.inf if seconds is None else clock() + seconds
    with ExitStack() as stack:
        opened = [stack.enter_context(file.open(encoding="utf-8", errors="replace")) for file in streams(folder)]
        while True:
            await asyncio.wait([ended], timeout=min(_RELAY_SECONDS, deadline - clock()))
            sizes = [os.fstat(stream.fileno()).st_size for stream in opened]
            for stream, size in zip(opened, sizes, strict=True):
                if size - stream.tell() > limits.OUTPUT_BYTES:
                    stream.seek(size - limits.OUTPUT_BYTES)
                OUTPUT_BUFFER.get().write(stream.read(limits.OUTPUT_BYTES))
            if ended.done():
                return ""
            if sum(sizes) > _PRINTED_BYTES:
                return f"Stopped after it printed over {limits.mib(_PRINTED_BYTES)}."
            if clock() >= deadline:
                return f"Stopped after {seconds:g} seconds."


def printed(folder: Path) -> tuple[str, str]:
    """Returns the text of stdout and of stderr, shortened if it is long."""
    stdout, stderr = streams(folder)
    return _ends(stdout, STDOUT_BYTES, start=True), _ends(stderr, STDERR_BYTES, start=False)


async def _run(
    command: Sequence[str], root: Path, scratch: Path, seconds: float | None, variables: Mapping[str, str]
) -> tuple[dict[str, Json], ProcessGroup]:
    stdin, (stdout, stderr) = scratch / "in", streams(scratch)
    stdin.touch()
    with stdin.open("rb") as input, stdout.open("wb") as output, stderr.open("wb") as errors:
        group = await ProcessGroup.start(command, root, variables, (input, output, errors))
    try:
        note = await follow(group.exited, scratch, seconds)
    finally:
        if not group.exited.done():
            group.kill()
    out, err = printed(scratch)
    return {"stdout": out, "stderr": joined(err, note), "exitCode": STOPPED if note else group.exited.result()}, group


async def run_python(root: Path, code: str, input: Json, seconds: float | None) -> dict[str, Json]:
    """Runs a program in an interpreter of its own. A plan may parse what it prints, so that is never shortened."""
    with tempfile.TemporaryDirectory(prefix="hivelet-python-") as folder:
        (program := (scratch := Path(folder)) / "main.py").write_bytes(code.encode())
        (scratch / "in").write_text(json.dumps(input))
        result, _ = await _run([sys.executable, str(program)], root, scratch, seconds, environment())
        if result["exitCode"] == -signal.SIGKILL:
            # The program most likely hit the memory limit. Under cgroup v1 the kernel kills only the child, and
            # Kubernetes reports the cause only once the container has exited, so the worker exits too.
            await OUTPUT_BUFFER.get().flush()
            os._exit(128 + signal.SIGKILL)
        if result["exitCode"] != STOPPED and (scratch / "out").stat().st_size > STDOUT_BYTES:
            message = f"The code printed over {limits.mib(STDOUT_BYTES)}. Write that to a file in outputs/."
            raise HiveletError(Reason.TOO_LARGE, message)
        return result | {"stderr": result["stderr"].replace(str(program), program.name)}


async def run_shell(root: Path, command: str, seconds: float | None) -> tuple[dict[str, Json], ProcessGroup]:
    """Runs a command in bash, or in `sh` without it. Also returns the group of the processes that it left running."""
    with tempfile.TemporaryDirectory(prefix="hivelet-shell-") as folder:
        # The command is a file, because an argument may have only 128 KiB.
        (script := Path(folder, "command")).write_bytes(command.encode())
        variables = environment() | {"MPLBACKEND": "Agg"}
        result, group = await _run([shutil.which("bash") or "sh", str(script)], root, Path(folder), seconds, variables)
        return result | {"stderr": result["stderr"].replace(str(script), script.name)}, group
