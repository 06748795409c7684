"""The stores and settings that the engine's parts share."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hivelet.engine.presence import Presence
from hivelet.engine.telemetry import Telemetry
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.audit import AuditRecord
from hivelet.guardian.decisions import suspended
from hivelet.guardian.policy import Policy
from hivelet.guardian.verdicts import Verdict
from hivelet.link.chat import Abilities
from hivelet.link.records import Outcome
from hivelet.resources.catalog import Catalog
from hivelet.store.audit import AuditStore
from hivelet.store.bucket import Bucket
from hivelet.store.bucket import BucketConfig as BucketConfig
from hivelet.store.budgets import BudgetStore
from hivelet.store.catalogs import CatalogStore
from hivelet.store.client import Sentinels as Sentinels
from hivelet.store.client import connect
from hivelet.store.client import node_of as node_of
from hivelet.store.connection import FULL as FULL
from hivelet.store.connection import OUTAGES as OUTAGES
from hivelet.store.connection import Database
from hivelet.store.demand import DemandStore
from hivelet.store.events import EventStore
from hivelet.store.files import UPLOAD as UPLOAD
from hivelet.store.files import FileStore
from hivelet.store.history import HistoryStore
from hivelet.store.pushes import PushStore
from hivelet.store.questions import QuestionStore
from hivelet.store.runs import Ended, RunStore, State
from hivelet.store.sessions import SessionStore
from hivelet.store.shelves import ShelfStore
from hivelet.store.signals import Signals
from hivelet.store.standings import StandingStore
from hivelet.store.tasks import TaskStore
from hivelet.store.working import WorkingStore

_LOADING_SECONDS, _WAKING_SECONDS = 3, 15


def failure(verdict: Verdict) -> Outcome:
    return Outcome.failed(verdict.reason, verdict.message)


@dataclass(frozen=True)
class EngineConfig:
    redis_url: str
    redis_password_file: Path | None = None
    sentinels: Sentinels | None = None
    bucket: BucketConfig | None = None
    key_prefix: str = "hivelet"
    retention_seconds: int = 86_400
    lease_seconds: float = 15.0
    grace_seconds: float = 2.0
    """How long a worker that lost its link has to come back."""
    audit_records: int = 50_000
    """How many of a namespace's newest records are kept."""
    queued_tasks: int = 10_000
    """With so many in a namespace, or half as many for its target, a new run is refused."""
    confirm_model_code: bool = False
    """For zombies that run in no sandbox."""


class Engine:
    def __init__(self, config: EngineConfig) -> None:
        self.config = config
        self.database = Database(
            connect(config.redis_url, config.redis_password_file, config.sentinels), config.key_prefix
        )
        self.files = FileStore(self.database, Bucket(config.bucket, config.key_prefix) if config.bucket else None)
        self.demand = DemandStore(self.database)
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
        self.history = HistoryStore(self.database)
        self.telemetry = Telemetry()
        self.database.on_end = lambda row: self.telemetry.ended(Ended.stored(row))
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
        """It gives code that has not registered yet a moment to load, and has a pod started for it if need be."""
        coded = [name for name in names if name in catalog.agents and catalog.agents[name].code]
        with self.signals.watch(catalog.tenant, "abilities") as watch, suppress(TimeoutError):
            found = await self.catalogs.abilities(catalog, coded)
            awaited = {name for name in coded if name not in found and not catalog.suspended(name)}
            if asleep := [name for name in awaited if catalog.agents[name].may_sleep]:
                await self.demand.wake(catalog.tenant, asleep)
            async with asyncio.timeout(_WAKING_SECONDS if asleep else _LOADING_SECONDS):
                while awaited - set(found):
                    await watch.changed()
                    found = await self.catalogs.abilities(catalog, coded)
        return found

    async def publish(self, catalog: Catalog) -> None:
        """Replaces a namespace's catalog. An empty tenant means that the namespace is gone."""
        old = await self.catalogs.get(catalog.namespace)
        if old is None:
            if catalog.names():
                await self.catalogs.put(catalog)
            return
        if old.cluster != catalog.cluster and not catalog.names():
            # Restored from another cluster. It waits, untouched, for its namespace's manifests.
            return
        if catalog.uid and (old.uid == catalog.uid or old.cluster != catalog.cluster):
            catalog = catalog.model_copy(update={"tenant": old.tenant})
        if old.model_dump_json() == catalog.model_dump_json():
            return
        # Before, so that a crash in between is mended by the retry. After, for tasks that arrived meanwhile.
        await self._stop_unserved(old, catalog)
        if old.tenant != catalog.tenant:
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
