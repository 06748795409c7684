"""Converts stored runs into the lists and details that show what they did, why, and at what cost."""

import time
from collections.abc import Awaitable, Callable, Container, Sequence

from pydantic_core import from_json

from hivelet import limits
from hivelet.base.json.verbatim import Verbatim
from hivelet.base.pacing import yield_if_slow
from hivelet.base.values import Json, as_text
from hivelet.gateway.core.catalogs import PerNamespace
from hivelet.gateway.core.records.runs import LogEntry, RunView, TaskView
from hivelet.gateway.core.reports import choice_of, state_of
from hivelet.gateway.core.runs import NEVER
from hivelet.gateway.core.stores.runs import RunStore
from hivelet.gateway.core.stores.unparsed import parsed
from hivelet.gateway.features.approvals.questions import Approvals
from hivelet.gateway.features.history.store import HistoryStore
from hivelet.gateway.storage.database import NANOS
from hivelet.protocol.history import (
    AgentVersion,
    LogChunk,
    RunDetail,
    RunEvent,
    RunPage,
    RunRow,
    StepRow,
    TaskDetail,
    TaskRow,
)
from hivelet.protocol.journal import Failure, JournalEntry, key_order
from hivelet.protocol.transcript import ModelReply
from hivelet.protocol.worker.effects import effect_type
from hivelet.resources.catalog import Catalog
from hivelet.resources.kinds.run import Usage
from hivelet.resources.pools import Role, WorkerPool

_MAX_BATCHES, _LOGS_PER_READ = 10, 32
_ESCAPE_BYTES = 12
_MAX_STEPS, _STEP_CHARACTERS, _VALUE_CHARACTERS = 1_000, 500, 20_000


def _usage(tokens: int | None, nanos: int | None) -> Usage:
    return Usage(tokens=tokens or 0, usd=(nanos or 0) / NANOS)


def _preview(value: Json, characters: int) -> str:
    if isinstance(value, Verbatim):
        value = from_json(value.json[: _ESCAPE_BYTES * (characters + 1)], allow_partial="trailing-strings")
    text = as_text(value)
    return text if len(text) <= characters else f"{text[:characters]}..."


def _step(key: str, entry: JournalEntry) -> StepRow:
    outcome, named = entry.outcome, entry.header.model_dump(include={"kind", "name"})
    if outcome is None:
        return StepRow(key=key, **named, state="working", text="")
    if outcome.error and not entry.is_finished:
        text = f"{outcome.error.reason}: {outcome.error.message}"
        return StepRow(key=key, **named, state="failed", text=_preview(text, _STEP_CHARACTERS))
    value = outcome.value
    if entry.header.kind == "complete":
        value = parsed(value)
    if entry.header.kind == "complete" and isinstance(value, dict) and "room" in value:
        value = "No model was called, because the prompt was too long for it."
    if entry.header.kind == "complete" and isinstance(value, dict) and value.keys() & {"message", "calls"}:
        reply = ModelReply.stored(value)
        calls = [call.model_dump(include={"id", "name", "arguments"}) for call in reply.message.calls]
        named, value = {"kind": "model", "name": reply.model}, reply.message.text or calls
    text = "" if value is None else _preview(value, _STEP_CHARACTERS)
    return StepRow(key=key, **named, state="completed", text=text)


def _versions(view: RunView) -> list[AgentVersion]:
    """Returns each version of an Agent or a Swarm that has worked for the run. Zombies have no code of their own."""
    pools = ((WorkerPool.parse(task.pool), task) for task in view.tasks)
    found = (
        AgentVersion(agent=pool.owner, code=task.build[:12], instructions=task.instructions and task.instructions[:12])
        for pool, task in pools
        if task.build and pool.role in (Role.AGENT, Role.ORCHESTRATOR)
    )
    return list(dict.fromkeys(found))


class RunHistory:
    """Reads the runs of one namespace. The route that calls this must check what the caller may read."""

    def __init__(
        self, store: HistoryStore, runs: RunStore, approvals_in: PerNamespace[Approvals], catalog: Catalog
    ) -> None:
        self._history = store
        self._runs = runs
        self._approvals = approvals_in(catalog)
        self._tenant = catalog.tenant

    async def page(self, wanted: Callable[[RunRow], Awaitable[bool]], before: int | None, size: int) -> RunPage:
        """Returns up to `size` runs that `wanted` accepts, newest first.

        It scans only a limited number of runs, so a page may be short without being the last.
        """
        found: list[RunRow] = []
        for _ in range(_MAX_BATCHES):
            batch, before = await self._runs.newest(self._tenant, before or NEVER)
            for run in batch:
                row = RunRow(
                    **run.model_dump(include={"id", "caller", "reason", "retry_of", "retried_as"}),
                    title=run.title or "",
                    to=WorkerPool.parse(run.pool).owner,
                    state=state_of(run.state, asks=bool(run.questions)),
                    created=run.place / 1e6,
                    ended=run.changed_ms / 1e3 if run.state.ended else None,
                    usage=_usage(run.tokens, run.nanos),
                )
                found += [row] if await wanted(row) else []
                if len(found) == size:
                    return RunPage(runs=found, next=run.place)
            if before is None:
                break
        return RunPage(runs=found, next=before)

    async def _rows(self, view: RunView, readable: Container[str] | None) -> list[TaskRow]:
        asking = view.asking()
        planners = {task.parent for task in view.tasks if task.planned and task.parent}
        plans = {parent: await self._history.plan(self._tenant, parent) for parent in planners}
        tries: dict[str | None, int] = {}
        for task in view.tasks:
            tries[task.id] = tries.get(task.failed_try, 0) + 1

        def row(task: TaskView) -> TaskRow:
            planned = plans.get(task.parent or "", {}).get(task.planned or "")
            is_readable = readable is None or task.id == view.id or WorkerPool.parse(task.pool).owner in readable
            why = (task.why or "") if is_readable else ""
            return TaskRow(
                **task.model_dump(include={"id", "parent", "name", "planned", "attempts", "model", "progress"}),
                agent=task.pool,
                try_number=tries[task.id],
                state=state_of(task.state, asks=task.id in asking),
                after=planned.dependencies() if planned else [],
                created=task.born_us / 1e6,
                started=task.started_us and task.started_us / 1e6,
                ended=task.changed_ms / 1e3 if task.state.ended else None,
                usage=_usage(task.tokens, task.nanos),
                choice=choice_of(task),
                notes=(task.notes or "").splitlines() if is_readable else [],
                error=Failure(reason=task.reason, message=why) if task.reason else None,
                dead_letter=bool(task.dead_letter),
            )

        return list(map(row, view.tasks))

    async def run(
        self, view: RunView, updates: Sequence[LogEntry] = (), readable: Container[str] | None = None
    ) -> RunDetail:
        """Returns the details of a run.

        `view` must include the run's tasks. A child task of an agent that is not in `readable` shows only the reason of
        its failure, without the message or the notes.
        """
        tasks, outcome = await self._rows(view, readable), view.outcome
        error = outcome and outcome.error and outcome.error.model_copy(update={"raised": None})
        questions = [await self._approvals.find(question.id) for question in view.questions]
        return RunDetail(
            **tasks[0].model_dump(include={"id", "state", "created", "ended", "usage"}),
            **view.model_dump(include={"caller", "title", "holdup", "route", "retry_of", "retried_as", "logged"}),
            to=view.target,
            reason=error.reason if error else None,
            now=time.time(),
            result=outcome and outcome.value,
            error=error,
            files={path: file.size for path, file in view.files.items()},
            tasks=tasks,
            versions=_versions(view),
            questions=[each.to_api() for each in questions if each],
            open=bool(view.open),
            news=[
                RunEvent(task=each.task, kind=each.kind, text=each.text)
                for each in updates
                if each.task == view.id or each.kind not in ("draft", "token", "drafted")
            ],
        )

    async def task(self, view: RunView, id: str) -> TaskDetail:
        """Returns a task's input, result, steps and decisions, including the steps that a retry carried over."""
        stored, carried_journals = (
            await self._history.task(self._tenant, id),
            await self._history.carried_journals(self._tenant, view.id),
        )
        carried = carried_journals.get(view.paths().get(id, "-"))
        entries = {f"{key} ": entry for key, entry in (carried.journal if carried else {}).items()}
        entries |= {key: entry for key, entry in stored.journal.items() if effect_type(entry.header).shown_in_history}
        steps = []
        for key in sorted(entries, key=key_order)[-_MAX_STEPS:]:
            step = _step(key.strip(), entries[key])
            steps.append(step if key in stored.journal else step.model_copy(update={"state": "kept"}))
            await yield_if_slow()
        value = stored.outcome and stored.outcome.value
        return TaskDetail(
            input=_preview(
                stored.task_input.input["text"]
                if list(stored.task_input.input) == ["text"]
                else stored.task_input.input,
                _VALUE_CHARACTERS,
            ),
            result=None if value is None else _preview(value, _VALUE_CHARACTERS),
            steps=steps,
            decisions=[each.model_dump() for each in stored.decisions],
        )

    async def logs(self, tasks: Sequence[TaskView], after: int) -> list[LogChunk]:
        """Returns what the tasks printed since the cursor `after`, oldest first, up to the size limit of one reply."""
        fresh = [task.id for task in tasks if (task.printed_us or 0) > after]
        found: list[LogChunk] = []
        for first in range(0, len(fresh), _LOGS_PER_READ):
            more = await self._history.printed(self._tenant, fresh[first : first + _LOGS_PER_READ])
            both, found, room = found + [each for each in more if each.place > after], [], limits.VALUE_BYTES
            for each in sorted(both, key=lambda each: each.place):
                if room > 0:
                    found.append(each)
                    room -= len(each.text)
        return found
