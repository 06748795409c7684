"""A task's effects. Each is looked up in the journal, put to the guardian, carried out, and recorded."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Protocol

from hivelet.engine.briefing import standing_task, zombie_task
from hivelet.engine.core import OUTAGES, Engine
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.decisions import (
    OUT_OF_TASKS,
    Action,
    AdoptPlan,
    Ask,
    CallAgent,
    Deny,
    Standing,
    StartPlanned,
    UseModel,
    UseTool,
    decide,
)
from hivelet.guardian.grants import code_is_callers
from hivelet.link.messages import Adopt, Call, Commit, Complete, Effect, Permit, Progress
from hivelet.link.records import Outcome
from hivelet.resources.catalog import Catalog, Seat
from hivelet.resources.plan import PlanTask
from hivelet.resources.profile import ProfileSpec
from hivelet.store.runs import NewTask
from hivelet.store.tasks import LeaseLost, Position, Worker
from hivelet.store.tasks import Spending as Spending
from hivelet.values import as_json, digest

_PROGRESS_CHARACTERS = 2_000


class Models(Protocol):
    async def complete(
        self, namespace: str, name: str, profile: ProfileSpec, request: Complete
    ) -> tuple[Outcome, Spending]: ...


class _Asked(Exception):
    """The effect waits for a person."""


class Effects:
    def __init__(self, engine: Engine, models: Models) -> None:
        self._engine = engine
        self._tasks = engine.tasks
        self._models = models
        self._calls: dict[tuple[str, str, str], asyncio.Task[Outcome]] = {}

    async def perform(self, worker: Worker, effect: Effect, waiting: Callable[[], Awaitable[None]]) -> Outcome:
        """Calls `waiting` when the answer is up to a child or a person."""
        if isinstance(effect, Commit):
            return await self._tasks.record(worker, effect, effect.outcome, changed=effect.changed)
        if isinstance(effect, Progress):
            return await self._tasks.record(worker, effect, Outcome(), progress=effect.text[:_PROGRESS_CHARACTERS])
        with self._engine.signals.watch(worker.tenant, f"answer:{effect.lease.task}/{effect.key}") as watch:
            if outcome := await self._start(worker, effect):
                return outcome
            await waiting()
            while not (outcome := await self._tasks.answer(worker.tenant, effect.lease.task, effect.key)):
                await watch.changed()
            return outcome

    async def _start(self, worker: Worker, effect: Effect) -> Outcome | None:
        position = await self._tasks.position(worker, effect.lease, effect.key)
        if entry := position.entry:
            if entry.header != effect.header:
                raise entry.header.mismatch(effect.header)
            return entry.outcome
        try:
            match effect:
                case Permit():
                    # A plain yes is not recorded: a replay asks again, under the rules of its own time.
                    await self._gate(worker, effect, position, UseTool(effect.tool, effect.args))
                    return Outcome()
                case Complete():
                    return await self._complete(worker, effect, position)
                case Adopt():
                    return await self._adopt(worker, effect, position)
                case Call():
                    await self._call(worker, effect, position)
        except _Asked:
            pass
        except HiveletError as error:
            return await self._tasks.record(worker, effect, Outcome.failed(error.reason, error.message))
        return None

    async def _gate(self, worker: Worker, effect: Effect, position: Position, action: Action) -> None:
        actor = Standing(str(worker.seat), position.brief.grant, position.tasks_left, position.seconds_left)
        match decide(action, actor):
            case Deny(reason, message):
                raise HiveletError(reason, message)
            case Ask(question):
                await self._tasks.ask(worker, effect, question)
                raise _Asked

    async def _adopt(self, worker: Worker, effect: Adopt, position: Position) -> Outcome:
        await self._gate(worker, effect, position, AdoptPlan(effect.plan))
        task = effect.lease.task
        callers = task == position.run and (await self._tasks.job(worker.tenant, task)).plan == effect.plan
        return await self._tasks.record(worker, effect, Outcome(), plan=effect.plan, callers_plan=callers)

    async def _call(self, worker: Worker, effect: Call, position: Position) -> None:
        as_json(effect.job.input, f"The input for `{effect.target}`", Reason.INVALID_INPUT)
        planned = None
        if effect.planned:
            planned = await self._tasks.planned(worker.tenant, effect.lease.task, effect.target)
        action = StartPlanned(effect.target, planned) if effect.planned else CallAgent(effect.target)
        await self._gate(worker, effect, position, action)
        child = await self._child(worker, effect, position, planned)
        if not await self._tasks.spawn(worker, effect, child):
            raise HiveletError(OUT_OF_TASKS.reason, OUT_OF_TASKS.message)

    async def _child(self, worker: Worker, effect: Call, position: Position, planned: PlanTask | None) -> NewTask:
        catalog = await self._engine.catalog(worker.namespace)
        # The id follows from the journal key, so a replay finds the same child.
        id = digest(effect.lease.task, effect.key)
        name = effect.target if effect.index is None else f"{effect.target}[{effect.index}]"
        if planned and not planned.agent:
            own = code_is_callers(planned) and await self._tasks.plan_is_callers(worker.tenant, effect.lease.task)
            needs_yes = self._engine.config.confirm_model_code and not own
            child = zombie_task(catalog, worker.seat.owner, id, name, effect.job, planned.granted_tools(), needs_yes)
        else:
            seat = _seat(catalog, planned.agent if planned and planned.agent else effect.target)
            child = standing_task(catalog, seat, id, name, effect.job, position.brief.grant)
        if not catalog.has(child.seat):
            raise HiveletError(Reason.AGENT_REMOVED, f"`{child.seat}` was removed during the run.")
        if effect.job.plan:
            actor = Standing(str(child.seat), child.brief.grant, position.tasks_left - 1, position.seconds_left)
            if isinstance(verdict := decide(AdoptPlan(effect.job.plan), actor), Deny):
                raise HiveletError(verdict.reason, verdict.message)
        return child

    async def _complete(self, worker: Worker, effect: Complete, position: Position) -> Outcome:
        catalog = await self._engine.catalog(worker.namespace)
        name, profile = catalog.profile(effect.profile or position.brief.grant.model)
        await self._gate(worker, effect, position, UseModel(name))
        key = (worker.tenant, effect.lease.task, effect.key)
        if key not in self._calls:
            self._calls[key] = call = asyncio.create_task(self._paid_call(worker, effect, name, profile))
            call.add_done_callback(lambda done: (self._calls.pop(key), done.cancelled() or done.exception()))
        # The call is paid for, so it is finished and recorded even if the worker goes away.
        return await asyncio.shield(self._calls[key])

    async def _paid_call(self, worker: Worker, effect: Complete, name: str, profile: ProfileSpec) -> Outcome:
        call = asyncio.create_task(self._models.complete(worker.namespace, name, profile, effect))
        ended = asyncio.create_task(self._until_ended(worker.tenant, effect.lease.task))
        try:
            await asyncio.wait([call, ended], return_when=asyncio.FIRST_COMPLETED)
            if not call.done():
                raise LeaseLost
            return await self._tasks.record_call(worker, effect, *call.result())
        finally:
            call.cancel()
            ended.cancel()

    async def _until_ended(self, tenant: str, task: str) -> None:
        with self._engine.signals.watch(tenant, f"halt:{task}") as watch:
            while True:
                with suppress(*OUTAGES):
                    if await self._tasks.has_ended(tenant, task):
                        return
                await watch.changed()


def _seat(catalog: Catalog, target: str) -> Seat:
    return Seat.parse(target) if "/" in target else catalog.front(target)
