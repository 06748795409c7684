"""What a caller may do with runs."""

from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from hivelet import limits
from hivelet.engine.briefing import standing_task
from hivelet.engine.core import Engine
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.decisions import AdoptPlan, Deny, Standing, decide
from hivelet.link.records import Job, Outcome, check_file_count, check_file_size, check_path, clash
from hivelet.resources.catalog import Catalog
from hivelet.resources.plan import PlanTask
from hivelet.resources.run import RunSpec
from hivelet.store.runs import Event as Event
from hivelet.store.runs import RunView as RunView
from hivelet.store.runs import State as State
from hivelet.store.runs import TaskView as TaskView
from hivelet.values import as_json


@dataclass(frozen=True)
class Submission:
    id: str
    """Submitting an id again changes nothing."""
    target: str
    caller: str
    input: dict[str, Any]
    context: str = ""
    plan: list[PlanTask] | None = None
    files: Mapping[str, bytes] = field(default_factory=dict)

    @classmethod
    def of(cls, id: str, caller: str, spec: RunSpec, files: Mapping[str, bytes]) -> Self:
        return cls(id, spec.target, caller, spec.task_input(), plan=spec.plan, files=files)


def check_inputs(sizes: Mapping[str, int]) -> None:
    check_file_count(len(sizes))
    for path, size in sizes.items():
        try:
            check_path(path)
        except ValueError as error:
            raise HiveletError(Reason.INVALID_INPUT, f"Rename a file: {error}.") from None
        check_file_size(path, size)
    if (total := sum(sizes.values())) > limits.INPUT_FILES_BYTES:
        message = f"The files have {limits.mib(total)}, and a run takes {limits.mib(limits.INPUT_FILES_BYTES)}."
        raise HiveletError(Reason.TOO_LARGE, message)
    if both := clash(sizes):
        raise HiveletError(Reason.INVALID_INPUT, f"`{both}` is both a file and a folder. Rename one.")


class Runs:
    """One namespace's runs."""

    def __init__(self, engine: Engine, catalog: Catalog) -> None:
        self._engine = engine
        self._catalog = catalog
        self._tenant = catalog.tenant

    async def submit(self, submission: Submission) -> None:
        engine, catalog = self._engine, self._catalog
        seat = catalog.front(submission.target)
        check_inputs({path: len(content) for path, content in submission.files.items()})
        job = Job(input=as_json(submission.input, "The input", Reason.INVALID_INPUT), plan=submission.plan)
        root = standing_task(catalog, seat, submission.id, submission.target, job, None)
        if submission.plan:
            actor = Standing(str(seat), root.brief.grant, root.task_limit or 0, root.seconds or 0)
            if isinstance(verdict := decide(AdoptPlan(submission.plan), actor), Deny):
                raise HiveletError(verdict.reason, verdict.message)
        await engine.runs.submit(
            catalog.tenant,
            root,
            submission.files,
            submission.caller,
            submission.context or submission.id,
            engine.config.retention_seconds,
        )

    async def view(self, run: str, *, tasks: bool = False) -> RunView:
        if view := await self._engine.runs.view(self._tenant, run, tasks=tasks):
            return view
        raise HiveletError(Reason.NOT_FOUND, "There is no such run, or it has expired.")

    async def until_halted(self, run: str) -> RunView:
        with self._engine.signals.watch(self._tenant, f"halt:{run}") as watch:
            while not (view := await self.view(run)).halted:
                await watch.changed()
        return view

    async def follow(self, run: str, *, tasks: bool = False) -> AsyncIterator[tuple[list[Event], RunView]]:
        """Yields the run whenever it has changed, with the events that led there, until it ends."""
        seen = "0-0"
        with self._engine.signals.watch(self._tenant, f"events:{run}") as watch:
            while True:
                view = await self.view(run, tasks=tasks)
                if view.last_event != seen:
                    yield await self._engine.runs.events(self._tenant, run, seen, view.last_event), view
                    seen = view.last_event
                if view.state.ended:
                    return
                await watch.changed()

    async def files(self, view: RunView) -> dict[str, bytes]:
        files = view.outcome.files if view.outcome else {}
        contents = await self._engine.runs.contents(self._tenant, view.id, [file.digest for file in files.values()])
        return dict(zip(files, contents, strict=True))

    async def reply(self, run: str, question: str, *, yes: bool) -> None:
        outcome = Outcome() if yes else Outcome.failed(Reason.DENIED, "A person said no.")
        if not await self._engine.runs.reply(self._tenant, run, question, outcome):
            raise HiveletError(Reason.INVALID_INPUT, "That question is not open. Get the task to see what is.")

    async def cancel(self, run: str) -> None:
        await self._engine.runs.cancel(self._tenant, run, Outcome.failed(Reason.CANCELED, "The run was canceled."))

    async def unfinished(self) -> list[str]:
        return await self._engine.runs.unfinished(self._tenant)
