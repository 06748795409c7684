"""Carries out the calls of one sandbox, each of which is a task, in a folder and a kernel that outlast them."""

import asyncio
import os
import shutil
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from pydantic import TypeAdapter

from hivelet.base.children import ProcessGroup
from hivelet.base.values import Json
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.files import File, FilePath
from hivelet.protocol.journal import Outcome
from hivelet.protocol.sandbox import FOLDER, SPECIAL_FILES, SandboxCall, SandboxResult
from hivelet.protocol.worker.effects import Commit
from hivelet.sdk.request_files import is_image
from hivelet.sdk.runtime.attempt import Attempt
from hivelet.sdk.runtime.workspace import Workspace
from hivelet.sdk.tools import programs
from hivelet.swarm.sandbox import special_files
from hivelet.swarm.sandbox.kernel import Kernel

_LISTING = TypeAdapter(dict[FilePath, File])
_RESTARTED = (
    "[The sandbox was restarted before this call. Its files are back, but its variables and processes are gone.]"
)
_INTERRUPTED = (
    "The sandbox died during this call, which was not run again. The files are as they were before it, and the "
    "variables and processes are gone."
)


class SandboxCalls:
    """Holds the folder, the kernel and the background processes of one sandbox."""

    def __init__(self) -> None:
        self._workspace: Workspace | None = None
        self._kernel = Kernel()
        self._groups: list[ProcessGroup] = []
        self._has_run = False
        self._is_kernel_new = False
        """Whether the sandbox had variables that this kernel lacks, and `run_python` has not said so yet."""

    def close(self) -> None:
        self._kernel.stop()
        for group in self._groups:
            group.kill()

    async def handle(self, attempt: Attempt) -> Outcome:
        call = SandboxCall.model_validate(attempt.task_input.input)
        if attempt.journal.recorded():
            raise HiveletError(Reason.OUTCOME_UNKNOWN, _INTERRUPTED)
        self._workspace = workspace = attempt.workspace.lasting(self._workspace, FOLDER)
        await self._update(workspace, _LISTING.validate_json(await workspace.read(call.listing)))
        # From here on, another attempt finds this entry, and does not run the code again.
        await attempt.journal.local("start", call.tool, None, lambda: asyncio.sleep(0))
        is_restarted, self._has_run = call.had_calls and not self._has_run, True
        self._is_kernel_new |= is_restarted
        if call.tool == "run_shell":
            result, shown = await self._shell(workspace.root, call.args), list[bytes]()
        else:
            is_restarted, self._is_kernel_new = self._is_kernel_new, False
            result, shown = await self._kernel.run(workspace.root, **call.args)
        changes, problems = await self._commit(workspace, shown)
        if problems:
            await attempt.journal.remote(Commit, "note", None, outcome=Outcome(), note=problems[:1_000])
        stderr = programs.joined(_RESTARTED if is_restarted else "", result["stderr"], problems and f"[{problems}]")
        deleted = [path for path, file in changes.items() if file is None]
        value = SandboxResult(stdout=result["stdout"], stderr=stderr, exit_code=result["exitCode"], deleted=deleted)
        return Outcome(value=value.model_dump(), files={path: file for path, file in changes.items() if file})

    async def _update(self, workspace: Workspace, wanted: dict[str, File]) -> None:
        """Applies what has changed in the caller's folder. What a background process has changed meanwhile stays."""
        changes = {path: file for path, file in wanted.items() if workspace.stored.get(path) != file}
        await workspace.restore({**dict.fromkeys(workspace.stored.keys() - wanted.keys()), **changes})
        if SPECIAL_FILES in changes:
            await asyncio.to_thread(special_files.restore, workspace.root)
        for name in ("inputs", "outputs"):
            with suppress(FileExistsError):
                (workspace.root / name).mkdir(parents=True)

    async def _shell(self, root: Path, args: dict[str, Json]) -> dict[str, Json]:
        result, group = await programs.run_shell(root, **args)
        members = await asyncio.to_thread(_group_sizes)
        # Every group has one process that only waits to end it.
        for each in (groups := [*self._groups, group]):
            if members[each.pid] <= 1:
                each.kill()
        self._groups = [each for each in groups if members[each.pid] > 1]
        return result

    async def _commit(self, workspace: Workspace, shown: list[bytes]) -> tuple[dict[str, File | None], str]:
        """Stores the files that have changed, and returns them with a note on any that cannot be stored."""
        refusals: list[str] = []
        try:
            await asyncio.to_thread(special_files.record, workspace.root)
            async with workspace.committing(refusals) as changes:
                pass
            if await asyncio.to_thread(
                _save_charts, workspace.root, [path for path in changes if changes[path]], shown
            ):
                async with workspace.committing([]) as charts:
                    changes |= charts
        except (HiveletError, OSError) as error:
            return {}, f"The files that a call changed could not be stored. {error}"
        causes = " ".join(list(dict.fromkeys(refusals))[:3])
        return changes, causes and f"Some files cannot leave the sandbox, for the user or for another tool. {causes}"


def _group_sizes() -> Counter[int]:
    """Counts the processes in each process group."""
    sizes = Counter[int]()
    for pid in psutil.pids():
        with suppress(OSError):
            sizes[os.getpgid(pid)] += 1
    return sizes


def _save_charts(root: Path, written: list[str], shown: list[bytes]) -> bool:
    """Puts charts into `outputs/` if the code saved none there, and returns whether there were any.

    Those are the pictures that it saved in its working folder or, without any, the figures that it showed.
    """
    pictures = [path for path in written if is_image(path) or path.endswith(".svg")]
    if any(path.startswith("outputs/") for path in pictures):
        return False
    (outputs := root / "outputs").mkdir(exist_ok=True)
    for name in (saved := [path for path in pictures if "/" not in path]):
        shutil.copyfile(root / name, outputs / name)
    free = (path for number in range(1, 10**6) if not (path := outputs / f"figure-{number}.png").exists())
    for content in [] if saved else shown:
        next(free).write_bytes(content)
    return bool(saved or shown)
