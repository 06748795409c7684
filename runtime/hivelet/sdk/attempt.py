"""One attempt at one task, from assignment to finish, parking or loss."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar

from hivelet.errors import HiveletError
from hivelet.link import messages as m
from hivelet.link.records import File, Outcome
from hivelet.process import ABOUT
from hivelet.sdk import failures
from hivelet.sdk.connection import Link, Released
from hivelet.sdk.journal import Journal
from hivelet.sdk.parking import Activity
from hivelet.sdk.printing import PRINTER, Printer
from hivelet.sdk.tools import OwnTool
from hivelet.sdk.workspace import Workspace
from hivelet.values import as_json

log = logging.getLogger(__name__)
Handler = Callable[["Attempt"], Awaitable[Outcome]]
CURRENT: ContextVar["Attempt"] = ContextVar("hivelet_attempt")


class Attempt:
    def __init__(self, link: Link, assignment: m.Assignment, on_change: Callable[[], None]) -> None:
        self._link = link
        self._assignment = assignment
        self._lease = assignment.lease
        self._ended: asyncio.Future[Outcome | None] = asyncio.get_running_loop().create_future()
        self.job = assignment.job
        self.brief = assignment.brief
        self.workspace = Workspace(link, self._lease, assignment.file_bytes)
        self.activity = Activity(on_change)
        self.journal = Journal(link, assignment, self.workspace, self.activity, self._fail)
        self.tools: Mapping[str, OwnTool] = {}
        self.remote_tools: Mapping[str, str] = {}
        """The remote tools that the code declares, each with its own description, if any."""
        self.versions: Mapping[str, int] = {}
        """Of the schemas that the code declares."""
        self._printer = Printer(link, self._lease)
        self._handed_back = False
        link.leases[self._lease] = lambda: self._end(None)

    @property
    def task(self) -> str:
        return self._lease.task

    @property
    def inputs(self) -> dict[str, File]:
        """What belongs in `inputs/`."""
        return {**self._assignment.inputs, **self.job.files}

    async def in_workspace(self, run: Callable[[], Awaitable[object]]) -> Outcome:
        """Puts the files back as the journal left them, runs, and collects `outputs/`."""
        files = {**{f"inputs/{path}": file for path, file in self.inputs.items()}, **self._assignment.workspace}
        await self.workspace.fetch({path: file for path, file in files.items() if file})
        value = as_json(await run(), "The task's result")
        return Outcome(value=value, files=await self.workspace.outputs())

    def _end(self, outcome: Outcome | None) -> None:
        if not self._ended.done():
            self._ended.set_result(outcome)

    def _fail(self, error: BaseException) -> None:
        self._end(Outcome(value=failures.partial_of(error), error=failures.describe(error)))

    async def _handle(self, handler: Handler) -> None:
        CURRENT.set(self)
        PRINTER.set(self._printer)
        ABOUT.set({"run": self._assignment.run, "task": self.task})
        try:
            with self.activity.scope(""):
                self._end(await handler(self))
        except BaseException as error:
            # Even `sys.exit` or a stray cancellation is this task's failure, and not the worker's.
            if not self._ended.done() and not isinstance(error, HiveletError):
                log.error("The task failed. %s", failures.users_traceback(error))
            self._fail(error)

    def hand_back(self) -> None:
        """Ends this attempt, and queues the task for another."""
        self._handed_back = not self._ended.done()
        self._end(None)

    async def _park(self, waiting: list[str]) -> bool:
        parked = (await self._link.request(m.Park(lease=self._lease, waiting=waiting), m.Answer)).outcome.value
        if parked:
            self._end(None)
        return bool(parked)

    async def run(self, handler: Handler) -> None:
        handling = asyncio.create_task(self._handle(handler))
        parking = asyncio.create_task(self.activity.until_parked(self._park))
        printing = asyncio.create_task(self._printer.serve())
        try:
            outcome = await asyncio.shield(self._ended)
        finally:
            self._end(None)
            self.activity.stop()
            handling.cancel()
            parking.cancel()
            printing.cancel()
        try:
            with suppress(Released):
                if outcome or self._handed_back:
                    await self._printer.flush()
                if outcome:
                    await self._finish(outcome)
                elif self._handed_back:
                    await self._link.request(m.Release(lease=self._lease), m.Answer)
        finally:
            self._link.leases.pop(self._lease, None)
            await self.workspace.remove()

    async def _finish(self, outcome: Outcome) -> None:
        try:
            await self._link.request(m.Finish(lease=self._lease, outcome=outcome), m.Answer)
        except HiveletError as refusal:
            refused = Outcome(error=failures.describe(refusal))
            await self._link.request(m.Finish(lease=self._lease, outcome=refused), m.Answer)
