"""Carries out the calls of one sandbox, each of which is a task, in a folder and a kernel that outlast them."""

import asyncio
import os
import shutil
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from pydantic import TypeAdapter
from pydantic_core import to_json

from hivelet.base.children import ProcessGroup
from hivelet.base.values import Json
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.base import Record
from hivelet.protocol.files import File, FilePath
from hivelet.protocol.journal import Outcome
from hivelet.protocol.worker.effects import Commit
from hivelet.protocol.worker.sandbox import FOLDER, SPECIAL_FILES, STORE_FILES, SandboxCall, SandboxResult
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


_UNREPORTED = "unreported.json"


class _Unreported(Record):
    """Holds what background processes changed after a pod's last call, for the next pod's first call to report."""

    before: dict[FilePath, File | None] = {}
    after: dict[FilePath, File | None] = {}
    problems: str = ""


class SandboxCalls:
    """Holds the folder, the kernel and the background processes of one sandbox."""

    def __init__(self) -> None:
        self._workspace: Workspace | None = None
        self._kernel = Kernel()
        self._groups: list[ProcessGroup] = []
        self._listing: tuple[File, dict[str, File]] | None = None
        """The last call's list of its caller's files, which the next call often has too."""
        self._has_files = False
        self._has_run = False
        self._is_kernel_new = False
        """Whether the sandbox had variables that this kernel lacks, and `run_python` has not said so yet."""

    def close(self) -> None:
        self._kernel.stop()
        for group in self._groups:
            group.kill()

    async def handle(self, attempt: Attempt) -> Outcome:
        if attempt.task_input.entry == STORE_FILES:
            return await self._store_unreported(attempt)
        call = SandboxCall.model_validate(attempt.task_input.input)
        if attempt.journal.recorded():
            raise HiveletError(Reason.OUTCOME_UNKNOWN, _INTERRUPTED)
        self._workspace = workspace = attempt.workspace.lasting(self._workspace, FOLDER)
        # A pod that has the files already has those changes too, and perhaps newer ones.
        left = None if self._has_files else attempt.earlier_files.get(_UNREPORTED)
        unreported = _Unreported.model_validate_json(await workspace.read(left)) if left else _Unreported()
        if not (self._listing and self._listing[0] == call.listing):
            self._listing = call.listing, _LISTING.validate_json(await workspace.read(call.listing))
        await self._update(workspace, self._listing[1], unreported)
        self._has_files = True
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
        if problems := problems or unreported.problems:
            await attempt.journal.remote(Commit, "note", None, outcome=Outcome(), note=problems[:1_000])
        stderr = programs.joined(_RESTARTED if is_restarted else "", result["stderr"], problems and f"[{problems}]")
        deleted = [path for path, file in changes.items() if file is None]
        value = SandboxResult(stdout=result["stdout"], stderr=stderr, exit_code=result["exitCode"], deleted=deleted)
        return Outcome(value=value.model_dump(), files={path: file for path, file in changes.items() if file})

    async def _store_unreported(self, attempt: Attempt) -> Outcome:
        """Stores what has changed since the last call. The pod may still get another call, which then reports it."""
        if not self._has_files:
            return Outcome()
        workspace, refusals = attempt.workspace.lasting(self._workspace, FOLDER), list[str]()
        stored = dict(workspace.stored)
        await asyncio.to_thread(special_files.record, workspace.root)
        try:
            async with workspace.committing(refusals) as after:
                pass
        except HiveletError as error:
            after, refusals = {}, [error.message]
        workspace.mark_changed(before := {path: stored.get(path) for path in after})
        problems = _summary("Some files that a background process wrote were lost with the last pod.", refusals)
        if not (after or problems):
            return Outcome()
        (file,) = await workspace.store(to_json(_Unreported(before=before, after=after, problems=problems)))
        return Outcome(files={_UNREPORTED: file})

    async def _update(self, workspace: Workspace, listing: dict[str, File], unreported: _Unreported) -> None:
        """Applies what has changed in the caller's folder.

        What a background process has changed meanwhile stays, unless the caller has changed the same file.
        """
        before = {path: file for path, file in unreported.before.items() if listing.get(path) == file}
        wanted = {**listing, **{path: unreported.after[path] for path in before}}
        changes = {path: file for path, file in wanted.items() if workspace.stored.get(path) != file}
        await workspace.restore({**dict.fromkeys(workspace.stored.keys() - wanted.keys()), **changes})
        workspace.mark_changed(before)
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
        return changes, _summary("Some files cannot leave the sandbox, for the user or for another tool.", refusals)


def _summary(problem: str, causes: list[str]) -> str:
    """Returns the problem with its first few causes, or nothing if there are none."""
    return " ".join([problem, *list(dict.fromkeys(causes))[:3]]) if causes else ""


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
