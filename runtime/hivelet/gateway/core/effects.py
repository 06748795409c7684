"""Serves a task's effects. Each is looked up in the journal, and then passed to its feature's handler."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from hivelet.base.values import check_json
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.effect_context import EffectContext, EffectDenied, EffectPending, EffectRunning
from hivelet.gateway.core.engine import Engine
from hivelet.gateway.core.facts import failure
from hivelet.gateway.core.records.tasks import WorkerInfo
from hivelet.gateway.core.telemetry.genai import commit_span
from hivelet.protocol.journal import Outcome
from hivelet.protocol.tasks import Lease
from hivelet.protocol.worker.effects import AuthorizeTool, Checkpoint, Commit, Effect, Progress
from hivelet.protocol.worker.matches import FindUnreusedCall, RecordMatches
from hivelet.resources.pools import Role

E = TypeVar("E", bound=Effect)
CHILD_POLL_SECONDS = 120
"""How often a wait for a child is read again in case its signal was lost. A task may have a thousand such waits."""
Handler = Callable[[EffectContext, E], Awaitable[Outcome]]


class EffectDispatcher:
    """Holds the table of effect handlers, and does the work that all effects have in common."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.handlers: dict[type[Effect], Handler[Any]] = {
            RecordMatches: self._record_matches,
            FindUnreusedCall: self._find_unreused,
        }
        self.dry_handlers: dict[type[Effect], Handler[Any]] = {}
        """The handlers that take the place of the others in an evaluation's dry run."""
        self._preparers: dict[type[Effect], Callable[[WorkerInfo, Any], Effect]] = {}
        self._order_locks: WeakValueDictionary[Lease, asyncio.Lock] = WeakValueDictionary()

    def add(self, effect: type[E], handler: Handler[E], *, prepare: Callable[[WorkerInfo, E], E] | None = None) -> None:
        """Registers an effect's handler, which must journal the outcome that it returns unless `may_stay_unjournaled`.

        A handler raises `EffectPending` if something else will write the answer. A `HiveletError` or a denial that it
        raises is journaled for it. `prepare` runs before the journal is read, and an error from it is not journaled.
        """
        self.handlers[effect] = handler
        if prepare:
            self._preparers[effect] = prepare

    async def perform(self, worker: WorkerInfo, effect: Effect, waiting: Callable[[], Awaitable[None]]) -> Outcome:
        """Returns the effect's outcome.

        It calls `waiting` while the outcome depends on a child, a person or an event.
        """
        # These only report what the worker has done, so the guardian has nothing to decide.
        if isinstance(effect, Commit):
            return await self._commit(worker, effect)
        if isinstance(effect, Checkpoint):
            return await self._checkpoint(worker, effect)
        if isinstance(effect, Progress):
            return await self._engine.tasks.progress(worker, effect)
        if prepare := self._preparers.get(type(effect)):
            effect = prepare(worker, effect)
        lock = self._order_locks.setdefault(effect.lease, asyncio.Lock()) if effect.ordered else nullcontext()
        with self._engine.pubsub.watch(worker.tenant, f"answer:{effect.lease.task}/{effect.key}") as watch:
            while True:
                try:
                    async with lock:
                        return await self._replicated(worker, effect, await self._handle(worker, effect))
                except EffectPending as pending:
                    may_park = not isinstance(pending, EffectRunning)
                if may_park:
                    await waiting()
                await (watch.changed(CHILD_POLL_SECONDS) if effect.waits_within_run else watch.changed())

    async def _replicated(self, worker: WorkerInfo, effect: Effect, outcome: Outcome) -> Outcome:
        """Holds back the permission for a call that must not be repeated, until a failover would keep its record."""
        try:
            if isinstance(effect, AuthorizeTool) and effect.own and not (effect.own.idempotent or outcome.error):
                await self._engine.tasks.wait_for_replica(worker, effect.lease, effect.key)
        except HiveletError as error:
            return Outcome.failed(error.reason, error.message)
        return outcome

    async def _commit(self, worker: WorkerInfo, effect: Commit) -> Outcome:
        tasks, telemetry = self._engine.tasks, self._engine.telemetry
        outcome = await tasks.commit(worker, effect)
        if telemetry.traces:
            run = await tasks.run_of(worker.tenant, effect.lease.task)
            telemetry.send_effect_span(commit_span(effect), run, effect, effect.seconds)
        return outcome

    async def _checkpoint(self, worker: WorkerInfo, effect: Checkpoint) -> Outcome:
        if worker.pool.role is Role.ZOMBIE:
            raise HiveletError(Reason.DENIED, "A zombie may not remove the record of what it has done.")
        check_json(effect.value, "The input")
        return await self._engine.tasks.checkpoint(worker, effect)

    async def _record_matches(self, context: EffectContext, effect: RecordMatches) -> Outcome:
        await self._engine.tasks.record_matches(context.worker, effect)
        return Outcome()

    async def _find_unreused(self, context: EffectContext, effect: FindUnreusedCall) -> Outcome:
        return Outcome(value=(await self._engine.tasks.find_unreused(context.worker, effect)).value)

    async def _handle(self, worker: WorkerInfo, effect: Effect) -> Outcome:
        if isinstance(context := await EffectContext.look_up(self._engine, worker, effect), Outcome):
            return context
        try:
            dry = self.dry_handlers.get(type(effect)) if context.actor.origin.dry else None
            return await (dry or self.handlers[type(effect)])(context, effect)
        except EffectDenied as denied:
            return await context.record(failure(denied.verdict), audit=denied.record)
        except HiveletError as error:
            return await context.record(Outcome.failed(error.reason, error.message))
