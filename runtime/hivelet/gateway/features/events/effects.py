"""Handles the effects that publish an event, and that wait for an event or a time."""

from dataclasses import replace

from hivelet import limits
from hivelet.base.values import check_json, digest
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.catalogs import Catalogs
from hivelet.gateway.core.effect_context import EffectContext, EffectPending, deny_zombies
from hivelet.gateway.core.effects import EffectDispatcher
from hivelet.gateway.core.facts import failure
from hivelet.gateway.core.new_tasks import new_task
from hivelet.gateway.features.events.schemas import SchemaRegistry
from hivelet.gateway.features.events.store import EventStore
from hivelet.gateway.features.events.subscribers import event_facts, handlers_of, store_arguments
from hivelet.guardian import decisions
from hivelet.guardian.decisions import refuse_topics
from hivelet.protocol.events import Event, input_of
from hivelet.protocol.journal import Outcome
from hivelet.protocol.tasks import TaskInput
from hivelet.protocol.worker.effects import Publish, Wait


class EventEffects:
    """Handles a task's use of events. The handlers of an event that a task publishes join that task's run."""

    def __init__(self, store: EventStore, catalogs: Catalogs, retention_seconds: int) -> None:
        self._store = store
        self._catalogs = catalogs
        self._retention_seconds = retention_seconds

    def register(self, table: EffectDispatcher) -> None:
        """Adds this feature's handlers to the table of effects."""
        table.add(Publish, self.publish)
        table.add(Wait, self.wait)

    async def publish(self, context: EffectContext, request: Publish) -> Outcome:
        """Publishes an event and starts its handlers.

        With `request.reply`, the effect stays pending until a handler replies.
        """
        catalog, actor, task = context.catalog, context.actor, request.lease.task
        data = check_json(request.data, f"The data of `{request.type}`", Reason.INVALID_INPUT, limits.EVENT_BYTES)
        source = f"/a2a/{catalog.namespace}/{actor.agent}"
        event = Event(
            id=digest(task, request.key), source=source, type=request.type, subject=request.subject, data=data
        )
        names = await handlers_of(self._catalogs, catalog, event.type)
        facts = actor.facts("publish", **event_facts(event, names))
        context.check(facts, decisions.refuse_topics([event.type], "publish", actor))
        event = await SchemaRegistry(self._store, catalog.tenant, catalog.namespace).checked(event, request.version)
        if actor.origin.dry and not request.reply:
            # Nothing waits for its handlers, and one that failed would leave a dead letter that is replayed for real.
            return await context.record(Outcome(value=event.id), notes=[f"The dry run did not publish `{event.type}`."])
        if actor.origin.dry and not all(catalog.needs_worker(catalog.entry_pool(name)) for name in names):
            raise HiveletError(Reason.NOT_RECORDED, f"An external agent handles `{event.type}`, and the run is dry.")
        if request.reply and not names:
            raise HiveletError(Reason.NOT_FOUND, f"No agent handles `{event.type}`, so no reply can come.")
        context.check(facts, decisions.refuse_tasks(len(names), actor) if names else None)
        task_input, handlers = TaskInput(input=input_of(event), event=event, reply=request.reply), []
        for name in names:
            id, pool = digest(event.id, name), catalog.entry_pool(name)
            handler = new_task(catalog, pool, id, event.type, task_input, actor.child_caller(), actor.grant)
            rejection = failure(decisions.suspended(name)) if catalog.suspended(name) else None
            handlers.append(replace(handler, rejection=rejection).arguments())
        done = Outcome(value=event.id)
        waiting = {
            "ms": request.seconds and request.seconds * 1000,
            "earlier_key": request.earlier_key,
            "unmatched_calls": " ".join(request.unmatched_calls) or None,
        }
        completion = waiting if request.reply else {"outcome": done.model_dump_json()}
        stored = store_arguments(catalog, event, self._retention_seconds) | completion
        stored |= {"private": True} if actor.origin.dry else {}
        if not await self._store.publish(
            context.worker, request, audit=await context.authorize(facts), handlers=handlers, **stored
        ):
            context.check(facts, decisions.OUT_OF_TASKS)
        if request.reply:
            raise EffectPending
        return done

    async def wait(self, context: EffectContext, request: Wait) -> Outcome:
        """Returns a matching event if one has already arrived. Otherwise the effect stays pending."""
        deny_zombies(context, request.op)
        facts = context.actor.facts("publish", object={"name": " ".join(request.topics)})
        context.check(facts, refuse_topics(request.topics, "subscribe", context.actor))
        if received := await self._store.wait(context.worker, request, self._retention_seconds):
            return received
        raise EffectPending
