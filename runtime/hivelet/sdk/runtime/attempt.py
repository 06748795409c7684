"""Runs one attempt at a task, from its assignment until the task finishes, is parked or leaves this worker."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from contextvars import Context, ContextVar
from pathlib import Path
from typing import Any

from hivelet.base.process import LOG_CONTEXT
from hivelet.base.values import as_json
from hivelet.errors import HiveletError
from hivelet.protocol.files import File
from hivelet.protocol.journal import EffectSignature, Outcome, since_checkpoints
from hivelet.protocol.worker.link import Assignment, OutcomeReply
from hivelet.protocol.worker.requests import Finish, Idle, Park, Release
from hivelet.sdk.functions import OwnTool
from hivelet.sdk.runtime import failures
from hivelet.sdk.runtime.branches import Branch
from hivelet.sdk.runtime.connection import Link, Released
from hivelet.sdk.runtime.earlier_run import EarlierRun
from hivelet.sdk.runtime.journal import Journal
from hivelet.sdk.runtime.log_capture import OUTPUT_BUFFER, OutputBuffer
from hivelet.sdk.runtime.migration import Migration
from hivelet.sdk.runtime.parking import Activity
from hivelet.sdk.runtime.threads import THREADS, Threads
from hivelet.sdk.runtime.workspace import Workspace

log = logging.getLogger(__name__)
Handler = Callable[["Attempt"], Awaitable[Outcome]]
CURRENT: ContextVar["Attempt"] = ContextVar("hivelet_attempt")


class Attempt:
    """Holds the journal, the workspace and the lease of a task while this worker runs it."""

    def __init__(
        self, link: Link, assignment: Assignment, build: str, work_dir: Path | None, on_change: Callable[[], None]
    ) -> None:
        self._link = link
        self._assignment = assignment
        self._lease = assignment.lease
        self._ended: asyncio.Future[Outcome | None] = asyncio.get_running_loop().create_future()
        self.task_input = assignment.task_input
        self.task_config = assignment.task_config
        self.workspace = Workspace(link, self._lease, assignment.file_bytes, work_dir)
        self.activity = Activity(on_change)
        earlier = EarlierRun(assignment)
        # What an earlier attempt reused counts as journaled, so a replay or a migration must ask for it again.
        journal = earlier.all_reused() | assignment.journal
        assignment = assignment.model_copy(update={"journal": since_checkpoints(journal, journal)})
        self._migration: Migration | None = None
        if unfinished := assignment.to_check:
            self._migration = Migration(link, assignment, unfinished, build, self.activity, self._keep_old_version)
        self.journal = Journal(
            link, assignment, earlier, self.workspace, self.activity, self._fail, self.requeue, self._migration
        )
        self.tools: Mapping[str, OwnTool] = {}
        self.remote_tools: Mapping[str, str] = {}
        """The remote tools that the code declares, each with its own description, if any."""
        self.versions: Mapping[str, int] = {}
        """The version of each event schema that the code declares, by event type."""
        self.continuable: Branch | None = None
        """The branch of the task's or the handler's own function, which alone may continue as new."""
        self.shared: dict[type, Any] = {}
        """The objects that all the attempt's steps share, by their class."""
        self._output = OutputBuffer(link, self._lease)
        self._threads = Threads()
        self._release: Release | None = None
        """The request to send once the code has stopped, if the task has neither finished nor been parked."""
        link.leases[self._lease] = self.revoke

    @property
    def task(self) -> str:
        return self._lease.task

    @property
    def inputs(self) -> dict[str, File]:
        """The files that belong in `inputs/`, in the order in which they were sent."""
        return {**self._assignment.inputs, **self.task_input.files}

    @property
    def new_inputs(self) -> list[str]:
        """The paths in `inputs/` of the files that came with this request, and not with an earlier turn."""
        resent = set(self.task_config.resent_files)
        return [path for path in self.inputs if path not in resent]

    @property
    def earlier_files(self) -> dict[str, File]:
        """The files that the conversation's earlier turns have left, by their paths in the workspace."""
        return self._assignment.earlier_files

    @property
    def earlier_inputs(self) -> list[str]:
        return [path.removeprefix("inputs/") for path in self.earlier_files if path.startswith("inputs/")]

    async def in_workspace(self, run: Callable[[], Awaitable[object]]) -> Outcome:
        """Restores the task's files as the journal left them, calls `run`, and returns its value with `outputs/`."""
        own = {**{f"inputs/{path}": file for path, file in self.inputs.items()}, **self._assignment.workspace}
        files = {path: file for path, file in {**self.earlier_files, **own}.items() if file}
        await self.workspace.restore(files, inherited=self.earlier_files.keys() - own.keys())
        try:
            value = as_json(await run(), "The task's result")
        except Exception:
            # A failed task keeps its files too, and its own error matters more than one about them.
            with suppress(HiveletError, OSError):
                await self.workspace.snapshot()
            raise
        await self.workspace.snapshot()
        return Outcome(value=value, files=self.workspace.outputs())

    def _end(self, outcome: Outcome | None) -> None:
        if not self._ended.done():
            self._ended.set_result(outcome)

    def _fail(self, error: BaseException) -> None:
        files: dict[str, File] = {}
        with suppress(HiveletError):
            files = self.workspace.outputs()
        self._end(Outcome(value=failures.partial_of(error), error=failures.describe(error), files=files))

    def _log_as_task(self) -> None:
        OUTPUT_BUFFER.set(self._output)
        LOG_CONTEXT.set({"run": self._assignment.run, "task": self.task})

    def warn(self, logger: logging.Logger, text: str) -> None:
        """Writes a warning to the worker's log and to the task's output. Another thread may call this."""
        (context := Context()).run(self._log_as_task)
        context.run(logger.warning, "%s", text)

    async def _handle(self, handler: Handler) -> None:
        CURRENT.set(self)
        THREADS.set(self._threads)
        self._log_as_task()
        try:
            with self.activity.scope(""):
                self._end(await handler(self))
        except BaseException as error:
            # Even `sys.exit` or an unexpected cancellation must fail only this task, and not the worker.
            if not (self._ended.done() or isinstance(error, HiveletError) or self.is_being_checked):
                log.error("The task failed. %s", failures.users_traceback(error))
            self._fail(error)

    @property
    def is_being_checked(self) -> bool:
        """Whether the worker is still checking that its code can replay a journal that another version wrote."""
        return bool(self._migration and not self._migration.is_done)

    def _release_task(self, entered: dict[str, EffectSignature] | None) -> bool:
        if is_open := not self._ended.done():
            self._release = Release(lease=self._lease, entered=entered)
            self._end(None)
        return is_open

    def requeue(self) -> None:
        """Ends this attempt, and returns the task to its queue for another attempt."""
        self._release_task(None if self.is_being_checked else dict(self.journal.entered))

    def revoke(self) -> bool:
        """Stops the attempt, because the task is being canceled or no longer belongs to this worker.

        Returns False if the attempt had already ended.
        """
        return self._release_task(None if self.is_being_checked else dict(self.journal.entered))

    def _keep_old_version(self, why: str) -> None:
        log.info("Task %s stays on its own version of the code, since this one cannot replay it. %s", self.task, why)
        self._release_task(None)

    async def _park(self, waiting: list[str], idle_seconds: float) -> bool:
        await self.journal.streams.save(only_relayed=True)
        park = Park(lease=self._lease, waiting=waiting, entered=self.journal.entered, idle_seconds=idle_seconds)
        if parked := (await self._link.request(park, OutcomeReply)).outcome.value:
            self._end(None)
        return bool(parked)

    async def _idle(self, waiting: list[str], idle_seconds: float) -> bool:
        idle = Idle(lease=self._lease, waiting=waiting, idle_seconds=idle_seconds)
        return bool((await self._link.request(idle, OutcomeReply)).outcome.value)

    async def run(self, handler: Handler) -> None:
        """Runs the handler until the attempt ends, reports the outcome to the gateway, and removes the files."""
        handling = asyncio.create_task(self._handle(handler))
        watching = [asyncio.create_task(self.activity.until_parked(self._park, self._idle))]
        watching += [asyncio.create_task(self._migration.watch())] if self._migration else []
        watching += [asyncio.create_task(self.journal.pending.watch())] if self.journal.pending else []
        sending_output = asyncio.create_task(self._output.serve())
        try:
            try:
                outcome = await asyncio.shield(self._ended)
            finally:
                self._end(None)
                stopping = {handling, *self.activity.stop()}
                for task in (handling, *watching):
                    task.cancel()
            if self._release:
                # The code must stop before the release is sent. Until then, the task shows as running, and no other
                # worker gets it.
                await asyncio.gather(self._threads.stop(), asyncio.wait(stopping))
                await self._threads.stop()
            with suppress(Released):
                await self._conclude(outcome)
        finally:
            sending_output.cancel()
            self._link.leases.pop(self._lease, None)
            await self.workspace.remove()

    async def _conclude(self, outcome: Outcome | None) -> None:
        if outcome and self._migration and self.is_being_checked:
            if self._migration.may_end(outcome):
                await self._migration.migrate()
            else:
                self._keep_old_version(outcome.error.message if outcome.error else "It ends too early.")
                outcome, self._release = None, Release(lease=self._lease)
        if (outcome or self._release) and not self.is_being_checked:
            await self._output.flush()
        if outcome:
            await self._finish(outcome)
        elif self._release:
            with suppress(Released):
                await self.journal.commit_last_step()
                await self.journal.streams.save(only_relayed=True)
            await self._link.request(self._release, OutcomeReply)

    async def _finish(self, outcome: Outcome) -> None:
        entered = dict(self.journal.entered) if outcome.error else {}
        changed = self.workspace.unjournaled if self.task_config.is_turn else {}
        try:
            finish = Finish(
                lease=self._lease, outcome=outcome, last_step=self.journal.last_step, entered=entered, changed=changed
            )
            await self._link.request(finish, OutcomeReply)
        except HiveletError as refusal:
            refused = Outcome(error=failures.describe(refusal))
            await self._link.request(
                Finish(lease=self._lease, outcome=refused, last_step=self.journal.last_step), OutcomeReply
            )
