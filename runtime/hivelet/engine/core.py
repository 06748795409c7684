"""The stores and settings that the engine's parts share, and its background work."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from hivelet.engine.presence import Presence
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.audit import AuditRecord
from hivelet.guardian.decisions import OUT_OF_TIME, suspended
from hivelet.guardian.policy import Policy
from hivelet.guardian.verdicts import Verdict
from hivelet.link.chat import Abilities
from hivelet.link.messages import HEARTBEAT_SECONDS
from hivelet.link.records import Outcome
from hivelet.resources.catalog import Catalog
from hivelet.store.audit import AuditStore
from hivelet.store.budgets import BudgetStore
from hivelet.store.catalogs import CatalogStore
from hivelet.store.connection import OUTAGES as OUTAGES
from hivelet.store.connection import Database
from hivelet.store.events import EventStore
from hivelet.store.pushes import PushStore
from hivelet.store.questions import QuestionStore
from hivelet.store.runs import RunStore, State
from hivelet.store.sessions import SessionStore
from hivelet.store.shelves import ShelfStore
from hivelet.store.signals import Signals
from hivelet.store.standings import StandingStore
from hivelet.store.tasks import TaskStore
from hivelet.store.working import WorkingStore

log = logging.getLogger(__name__)
_TICK_SECONDS = 0.25
T = TypeVar("T")


def failure(verdict: Verdict) -> Outcome:
    return Outcome.failed(verdict.reason, verdict.message)


_EXPIRED = Outcome.failed(Reason.DENIED, "Nobody said yes before the question expired.")
_UNANSWERED = Outcome.failed(Reason.TIMEOUT, "The caller did not answer in time.")
_DUE = {
    "late": failure(OUT_OF_TIME),
    "unknown": Outcome.failed(
        Reason.OUTCOME_UNKNOWN, "The gateway died during the call, which may or may not have had its effect."
    ),
    "timeout": Outcome.failed(Reason.TIMEOUT, "Nothing came in time."),
}
_LOADING_SECONDS = 3


@dataclass(frozen=True)
class EngineConfig:
    redis_url: str
    redis_password: str | None = None
    key_prefix: str = "hivelet"
    retention_seconds: int = 86_400
    lease_seconds: float = 15.0
    grace_seconds: float = 2.0
    """How long a worker that lost its link has to come back."""
    audit_records: int = 50_000
    """How many of a namespace's newest records are kept."""
    confirm_model_code: bool = False
    """For zombies that run in no sandbox."""


class Engine:
    def __init__(self, config: EngineConfig) -> None:
        self.config = config
        self.database = Database(config.redis_url, config.redis_password, config.key_prefix)
        self.signals = Signals(self.database)
        self.catalogs = CatalogStore(self.database)
        self.runs = RunStore(self.database)
        self.tasks = TaskStore(self.database)
        self.questions = QuestionStore(self.database)
        self.budgets = BudgetStore(self.database)
        self.audit = AuditStore(self.database)
        self.events = EventStore(self.database)
        self.pushes = PushStore(self.database)
        self.sessions = SessionStore(self.database)
        self.working = WorkingStore(self.database)
        self.shelves = ShelfStore(self.database)
        self.standings = StandingStore(self.database)
        self.presence = Presence(self.catalogs, config.lease_seconds, config.grace_seconds)
        self.healthy = False
        self._policies: dict[str, tuple[Catalog, Policy]] = {}

    async def catalog(self, namespace: str) -> Catalog:
        if catalog := await self.catalogs.get(namespace):
            return catalog
        raise HiveletError(Reason.NOT_FOUND, f"Namespace `{namespace}` has no Agent or Swarm.")

    def policy(self, catalog: Catalog) -> Policy:
        """The store hands out one object for each version of a catalog, so this is built once a version."""
        known = self._policies.get(catalog.namespace)
        if known is None or known[0] is not catalog:
            known = self._policies[catalog.namespace] = (catalog, Policy(catalog.policies))
        return known[1]

    async def abilities(self, catalog: Catalog, names: Iterable[str]) -> dict[str, Abilities]:
        """It gives code that has not registered yet a moment to load."""
        coded = [name for name in names if name in catalog.agents and catalog.agents[name].code]
        awaited, found = {name for name in coded if not catalog.suspended(name)}, {}
        with self.signals.watch(catalog.tenant, "abilities") as watch, suppress(TimeoutError):
            async with asyncio.timeout(_LOADING_SECONDS):
                while awaited - set(found := await self.catalogs.abilities(catalog, coded)):
                    await watch.changed()
        return found

    async def publish(self, catalog: Catalog) -> None:
        """Replaces a namespace's catalog. An empty tenant means that the namespace is gone."""
        old = await self.catalogs.get(catalog.namespace)
        if old is None:
            if catalog.names():
                await self.catalogs.put(catalog)
            return
        if old.model_dump_json() == catalog.model_dump_json():
            return
        # Before, so that a crash in between is mended by the retry. After, for tasks that arrived meanwhile.
        await self._stop_unserved(old, catalog)
        if old.tenant != catalog.tenant:
            await self.audit.expire(old.tenant, self.config.retention_seconds)
            await self.shelves.abandon(old.tenant, self.config.retention_seconds)
            await self.catalogs.remove(old)
            self._policies.pop(old.namespace, None)
        if catalog.tenant:
            await self.catalogs.put(catalog)
        await self._stop_unserved(old, catalog)

    async def _stop_unserved(self, old: Catalog, new: Catalog) -> None:
        for seat in old.seats():
            if old.tenant != new.tenant or not new.has(seat):
                gone = Outcome.failed(Reason.AGENT_REMOVED, f"`{seat}` was removed while it had this task.")
                await self.runs.stop_seat(old.tenant, seat, State.FAILED, gone)
            elif new.suspended(seat.owner):
                verdict = suspended(seat.owner)
                said = {"outcome": "deny", "reason": verdict.reason, "rules": verdict.rules}
                record = AuditRecord(namespace=old.namespace, caller="", agent=str(seat), action="cancel", **said)
                await self.runs.stop_seat(old.tenant, seat, State.CANCELED, failure(verdict), record)

    async def serve(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self.signals.listen())
            group.create_task(self._keep_time())
            group.create_task(self.presence.serve())

    async def work_off(
        self, claim: Callable[[str], Awaitable[Sequence[T]]], send: Callable[[str, str, T], Awaitable[None]]
    ) -> None:
        """Keeps sending what is due in any tenant. A claim that is not settled comes due again."""

        async def guarded(namespace: str, tenant: str, due: T) -> None:
            try:
                await send(namespace, tenant, due)
            except Exception:
                log.exception("Cannot send what is due in %s", namespace)

        async with asyncio.TaskGroup() as group:
            while True:
                with suppress(*OUTAGES):
                    for namespace, tenant in (await self.catalogs.tenants()).items():
                        for due in await claim(tenant):
                            group.create_task(guarded(namespace, tenant, due))
                await asyncio.sleep(2 * _TICK_SECONDS)

    async def tick(self, tenant: str, *, leases: bool = True) -> None:
        more = True
        while more:
            more, expired = await self.runs.tick(tenant, _DUE, leases=leases)
            for id in expired:
                if found := await self.questions.get(tenant, id):
                    record = found[0].asked.later(outcome="expire", reason=Reason.DENIED)
                    ending = (_EXPIRED, record) if found[0].needs else (_UNANSWERED, None)
                    await self.questions.refuse(tenant, id, *ending)

    async def _keep_time(self) -> None:
        healthy_since = 0.0
        while True:
            try:
                if not self.healthy:
                    await self.database.check_format()
                    # No worker could renew during an outage, and none gets here until a Service has seen this ready.
                    for tenant in (await self.catalogs.tenants()).values():
                        await self.tasks.reprieve(tenant, self.config.lease_seconds)
                    self.healthy, healthy_since = True, time.monotonic()
                # Nor could a gateway renew its claims on tool calls.
                leases = time.monotonic() - healthy_since > HEARTBEAT_SECONDS
                for tenant in (await self.catalogs.tenants()).values():
                    await self.tick(tenant, leases=leases)
            except OUTAGES as error:
                if self.healthy or not healthy_since:
                    log.warning("Redis does not answer: %s", error)
                self.healthy, healthy_since = False, time.monotonic()
            await asyncio.sleep(_TICK_SECONDS)
