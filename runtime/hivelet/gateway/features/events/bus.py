"""Publishes the events that external callers post, and replays dead letters."""

from hivelet import limits
from hivelet.base.audit_log import log_decision
from hivelet.base.values import as_json, digest
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.catalogs import Catalogs, PerNamespace
from hivelet.gateway.core.runs import Runs
from hivelet.gateway.core.submissions import Submission
from hivelet.gateway.features.events.schemas import SchemaRegistry
from hivelet.gateway.features.events.store import EventStore
from hivelet.gateway.features.events.subscribers import event_facts, handlers_of, store_arguments, subscribers_of
from hivelet.guardian.audit import AuditRecord
from hivelet.guardian.facts import CallerFacts, Facts, RunFacts
from hivelet.guardian.grants import CallerInfo
from hivelet.protocol.api import DeadLetter
from hivelet.protocol.events import Event, input_of
from hivelet.resources.catalog import Catalog


class EventBus:
    """Serves an external caller's requests about one namespace's events.

    Each handler of an external event is a run of its own.
    """

    def __init__(
        self,
        store: EventStore,
        catalogs: Catalogs,
        runs_in: PerNamespace[Runs],
        retention_seconds: int,
        catalog: Catalog,
    ) -> None:
        self._store = store
        self._catalogs = catalogs
        self._runs = runs_in(catalog)
        self._retention_seconds = retention_seconds
        self._catalog = catalog

    async def post(self, event: Event, caller: CallerInfo) -> dict[str, str]:
        """Publishes an event, and returns the id of each handler's run by the agent's name.

        After any failure, posting the same event again completes what was left undone.
        """
        catalog = self._catalog
        as_json(event, "The event", Reason.INVALID_INPUT, limits.EVENT_BYTES)
        event = await SchemaRegistry(self._store, catalog.tenant, catalog.namespace).checked(event)
        names = await handlers_of(self._catalogs, catalog, event.type)
        who, where = CallerFacts(name=caller.name, groups=caller.groups), RunFacts(namespace=catalog.namespace)
        facts = Facts(action="publish", caller=who, run=where, **event_facts(event, names))
        verdict = await self._catalogs.policy(catalog).confined_judge(facts)
        if verdict.outcome == "ask":
            verdict = verdict.without_asking("an external event")
        if verdict.outcome == "deny":
            log_decision(AuditRecord.of(facts, verdict))
            raise HiveletError(verdict.reason, verdict.message)
        dedup_key = digest(caller.name, event.source, event.id)
        await self._store.publish_external(
            catalog.tenant,
            dedup_key,
            AuditRecord.of(facts, verdict),
            **store_arguments(catalog, event, self._retention_seconds),
        )
        runs = {name: digest(dedup_key, name) for name in names}
        for name, id in runs.items():
            await self._runs.submit(Submission(id, name, caller, input_of(event), event=event))
        return runs

    async def dead_letters(self, after: int = 0) -> list[DeadLetter]:
        return await self._store.dead_letters(self._catalog.tenant, after)

    async def dead_letter(self, id: str) -> DeadLetter:
        if letter := await self._store.dead_letter(self._catalog.tenant, id):
            return letter
        raise HiveletError(Reason.NOT_FOUND, "There is no such dead letter. It was replayed or dropped, or it expired.")

    async def replay(self, letter: DeadLetter, caller: CallerInfo) -> str:
        """Handles a dead letter's event again in a new run, and returns that run's id.

        Only the agent that failed gets the event. The run uses the memories of the user whom the event was originally
        for.
        """
        id, event = digest("replay", letter.id), letter.event
        if letter.agent not in subscribers_of(self._catalog, event.type):
            raise HiveletError(Reason.NOT_FOUND, f"`{letter.agent}` no longer subscribes to `{event.type}`.")
        original_user = {"first_caller": letter.caller, "user": letter.user, "anonymous": letter.anonymous}
        caller = caller.model_copy(update=original_user)
        await self._runs.submit(
            Submission(id, letter.agent, caller, input_of(event), event=event, tainted=letter.tainted)
        )
        await self.drop(letter)
        return id

    async def drop(self, letter: DeadLetter) -> None:
        await self._store.drop(self._catalog.tenant, letter.id)
