"""Converts a stored run into the details that show what it did, why, and at what cost."""

import time
from collections.abc import Container, Mapping, Sequence

from hivelet import limits
from hivelet.base.redaction import redacted
from hivelet.gateway.auth.identity import Principal
from hivelet.gateway.core.catalogs import PerNamespace
from hivelet.gateway.core.records.runs import LogEntry, RunView, TaskView
from hivelet.gateway.core.reports import choice_of, state_of
from hivelet.gateway.features.approvals.questions import Approvals
from hivelet.gateway.features.history.causes import failing_task
from hivelet.gateway.features.history.spend import ByModel, by_model, own_spend, usage_of
from hivelet.gateway.features.history.store import HistoryStore
from hivelet.protocol.api import DecidedQuestion
from hivelet.protocol.history import (
    AgentVersion,
    LogChunk,
    RunDetail,
    RunEvent,
    TaskRow,
)
from hivelet.protocol.journal import Failure
from hivelet.resources.catalog import Catalog
from hivelet.resources.pools import Role, WorkerPool

_LOGS_PER_READ = 32


def _rounds(tasks: Sequence[TaskView]) -> dict[str, int]:
    """Returns the round of each child of a swarm. A child that is in no plan, after some that are, plans the next."""
    found, rounds, has_tasks = dict[str, int](), dict[str | None, int](), set[str | None]()
    for task in tasks:
        if task.planned:
            has_tasks.add(task.parent)
        elif task.parent in has_tasks and not task.is_handler:
            has_tasks.remove(task.parent)
            rounds[task.parent] = rounds.get(task.parent, 1) + 1
        found[task.id] = rounds.get(task.parent, 1)
    return found


def _versions(view: RunView) -> list[AgentVersion]:
    """Returns each version of an Agent or a Swarm that has worked for the run. Zombies have no code of their own."""
    pools = ((WorkerPool.parse(task.pool), task) for task in view.tasks)
    found = (
        AgentVersion(agent=pool.owner, code=task.build[:12], instructions=task.instructions and task.instructions[:12])
        for pool, task in pools
        if task.build and pool.role in (Role.AGENT, Role.ORCHESTRATOR)
    )
    return list(dict.fromkeys(found))


async def readable_agents(principal: Principal, tasks: Sequence[TaskView]) -> set[str]:
    """Returns the agents of these tasks whose details the caller may read.

    Permission to call an agent does not include permission to see what it does internally.
    """
    owners = {WorkerPool.parse(pool).owner for pool in {task.pool for task in tasks}}
    return {owner for owner in owners if await principal.may(owner, "read")}


async def _may_retry(principal: Principal, view: RunView) -> bool:
    is_own = view.caller == principal.caller.origin.name
    return await principal.may(view.target, "call") and (is_own or await principal.may(view.target, "read"))


def events_of(run: str, updates: Sequence[LogEntry]) -> list[RunEvent]:
    """Returns the updates that a run's caller may see, which leaves out the text of other tasks' models."""
    return [
        RunEvent(task=each.task, kind=each.kind, text=each.text)
        for each in updates
        if each.task == run or each.kind not in ("draft", "token", "drafted")
    ]


class RunHistory:
    """Reads the runs of one namespace. The route that calls this must check what the caller may read."""

    def __init__(self, store: HistoryStore, approvals_in: PerNamespace[Approvals], catalog: Catalog) -> None:
        self._history = store
        self._approvals = approvals_in(catalog)
        self._tenant = catalog.tenant

    async def _rows(
        self, view: RunView, readable: Container[str] | None, spent: Mapping[str, ByModel]
    ) -> list[TaskRow]:
        asking, rounds = view.asking(), _rounds(view.tasks)
        planners = {task.parent for task in view.tasks if task.planned and task.parent}
        plans = {parent: await self._history.plan(self._tenant, parent) for parent in planners}
        tries: dict[str | None, int] = {}
        for task in view.tasks:
            tries[task.id] = tries.get(task.failed_try, 0) + 1

        def row(task: TaskView) -> TaskRow:
            planned = plans.get(task.parent or "", {}).get(task.planned or "")
            may_read = readable is None or WorkerPool.parse(task.pool).owner in readable
            is_readable = may_read or task.id == view.id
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
                usage=usage_of(task.tokens, task.nanos),
                unconfirmed=usage_of(task.unconfirmed_tokens, task.unconfirmed_nanos),
                spend=by_model([spent[task.id]]),
                round=rounds[task.id],
                version=task.code,
                readable=may_read,
                choice=choice_of(task),
                notes=(task.notes or "").splitlines() if is_readable else [],
                error=Failure(reason=task.reason, message=why) if task.reason else None,
                dead_letter=bool(task.dead_letter),
            )

        return list(map(row, view.tasks))

    async def run(
        self, view: RunView, updates: Sequence[LogEntry] = (), principal: Principal | None = None
    ) -> RunDetail:
        """Returns the details of a run. `view` must include the run's tasks.

        A child task that `principal` may not read shows only the reason of its failure, and no message or notes.
        """
        readable = await readable_agents(principal, view.tasks) if principal else None
        spent = own_spend(view.tasks)
        tasks, outcome = await self._rows(view, readable, spent), view.outcome
        error = outcome and outcome.error and outcome.error.model_copy(update={"raised": None})
        questions = [await self._approvals.find(question.id) for question in view.questions]
        return RunDetail(
            **tasks[0].model_dump(include={"id", "state", "created", "ended", "usage", "unconfirmed"}),
            **view.model_dump(include={"caller", "title", "holdup", "route", "retry_of", "retried_as", "logged"}),
            to=view.target,
            reason=error.reason if error else None,
            now=time.time(),
            result=outcome and outcome.value,
            error=error,
            files={path: file.size for path, file in view.files.items()},
            tasks=tasks,
            versions=_versions(view),
            questions=[await each.shown_to(principal) if principal else each.to_api() for each in questions if each],
            decided=await self.redacted(await self._approvals.decided(view.id)) if view.asked else [],
            spend=by_model(spent.values()),
            settling=bool(view.tasks[0].held_tokens),
            cause=failing_task(view.tasks),
            tool_calls=sum(task.tool_calls or 0 for task, row in zip(view.tasks, tasks, strict=True) if row.readable),
            may_cancel=not principal or await principal.may_access_run(view.caller, view.target, "cancel"),
            may_retry=not principal or await _may_retry(principal, view),
            open=bool(view.open),
            news=events_of(view.id, updates),
        )

    async def redacted(self, decided: list[DecidedQuestion]) -> list[DecidedQuestion]:
        """Redacts Secrets from requests that are closed. An open one shows exactly what is to be approved."""
        secrets = await self._history.hidden(self._tenant) if decided else []
        return [each.model_copy(update={"text": redacted(each.text, secrets)}) for each in decided]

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
