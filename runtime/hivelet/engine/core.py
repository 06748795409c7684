"""The stores and settings that the engine's parts share."""

import asyncio
import logging
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hivelet.engine.presence import Presence
from hivelet.engine.telemetry import Telemetry
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.audit import AuditRecord
from hivelet.guardian.decisions import suspended
from hivelet.guardian.policy import Policy
from hivelet.guardian.verdicts import Verdict
from hivelet.link.backups import Archive
from hivelet.link.chat import Abilities
from hivelet.link.records import Outcome
from hivelet.resources.catalog import Catalog
from hivelet.resources.seats import Seat
from hivelet.store import fitness
from hivelet.store.archives import ArchiveStore
from hivelet.store.audit import AuditStore
from hivelet.store.backups import BackupStore
from hivelet.store.bucket import Bucket
from hivelet.store.bucket import BucketConfig as BucketConfig
from hivelet.store.budgets import BudgetStore
from hivelet.store.catalogs import CatalogStore, Published
from hivelet.store.client import Sentinels as Sentinels
from hivelet.store.client import connect
from hivelet.store.client import node_of as node_of
from hivelet.store.connection import FULL as FULL
from hivelet.store.connection import OUTAGES as OUTAGES
from hivelet.store.connection import Database
from hivelet.store.connection import NamespaceUnavailable as NamespaceUnavailable
from hivelet.store.demand import DemandStore
from hivelet.store.events import EventStore
from hivelet.store.files import FileStore
from hivelet.store.fitness import Loss as Loss
from hivelet.store.fitness import Problem as Problem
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

log = logging.getLogger(__name__)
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
    accepted_losses: Collection[str] = ()
    """The names of the ways in which Redis may lose data."""
    retention_seconds: int = 86_400
    archive_seconds: int = 7 * 86_400
    """How long the state of a deleted namespace is kept."""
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
        self.archives = ArchiveStore(self.database, self.catalogs)
        self.backups = BackupStore(self.database)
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
        self._store_has_passed = False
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

    async def check_store(self) -> None:
        """Refuses a Redis that cannot hold the state, or would lose it. Once one has passed, that is only logged."""
        if fatal := " ".join(each.message for each in await self.store_problems() if each.fatal):
            if not self._store_has_passed:
                raise HiveletError(Reason.INVALID_INPUT, fatal)
            log.error("No gateway will start on this store. %s", fatal)
        await self.database.check_format()
        self._store_has_passed = True

    async def store_problems(self) -> list[Problem]:
        return await fitness.problems(self.database, self.config.accepted_losses)

    async def publish(self, catalog: Catalog) -> None:
        """Replaces a namespace's catalog. An empty tenant means that the namespace is gone."""
        while not await self._publish(await self.catalogs.published(catalog.namespace), catalog):
            pass

    async def _publish(self, old: Published | None, catalog: Catalog) -> bool:
        """False: someone else has changed the namespace meanwhile."""
        if old is None:
            return not catalog.names() or await self.switch(None, catalog)
        moved = old.outline.cluster not in (None, catalog.cluster)
        if moved and not catalog.names():
            # All of Redis was restored from another cluster. This waits, untouched, for its namespace's manifests.
            return True
        if catalog.uid and (old.outline.uid == catalog.uid or moved):
            catalog = catalog.model_copy(update={"tenant": old.tenant})
        if old.tenant != catalog.tenant:
            return await self.switch(old, catalog)
        if old.is_same(catalog):
            return True
        # Before, so that a crash in between is mended by the retry. After, for tasks that arrived meanwhile.
        await self.stop_unserved(old.outline.seats(), catalog)
        if done := await self.catalogs.put(catalog, old):
            await self.stop_unserved(old.outline.seats(), catalog)
        return done

    async def switch(self, old: Published | None, new: Catalog, by: str = "operator") -> bool:
        """Gives a namespace another tenant, or none, and keeps the old one as an archive. False as for `put`."""
        if old:
            reason: Literal["deleted", "replaced"] = "replaced" if new.uid and old.outline.uid == new.uid else "deleted"
            since = await self.archives.now()
            await self.archives.add(Archive(id=old.tenant, namespace=new.namespace, reason=reason, since=since))
        if new.tenant:
            await self.archives.resume(new.tenant)
        if not await self.catalogs.put(new, old):
            return False
        if old:
            record = AuditRecord(
                namespace=new.namespace, caller=by, action="archive", subject=old.tenant, outcome="allow"
            )
            await self.archives.freeze(old.tenant, old.outline.seats(), record)
        await self.archives.remove(new.tenant)
        self._policies.pop(new.namespace, None)
        return True

    async def stop_unserved(self, seats: Iterable[Seat], catalog: Catalog) -> None:
        """Ends the tasks of those seats that the catalog lacks or suspends."""
        for seat in seats:
            if not catalog.has(seat):
                gone = Outcome.failed(Reason.AGENT_REMOVED, f"`{seat}` was removed while it had this task.")
                await self.runs.stop_seat(catalog.tenant, seat, State.FAILED, gone)
            elif catalog.suspended(seat.owner):
                verdict = suspended(seat.owner)
                said = {"outcome": "deny", "reason": verdict.reason, "rules": verdict.rules}
                record = AuditRecord(namespace=catalog.namespace, caller="", agent=str(seat), action="cancel", **said)
                await self.runs.stop_seat(catalog.tenant, seat, State.CANCELED, failure(verdict), record)
