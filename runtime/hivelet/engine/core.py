"""The stores and settings that the engine's parts share, and its background work."""

import asyncio
import logging
import time
from dataclasses import dataclass

from hivelet.errors import HiveletError, Reason
from hivelet.guardian.decisions import OUT_OF_TIME
from hivelet.link.messages import HEARTBEAT_SECONDS
from hivelet.link.records import Outcome
from hivelet.resources.catalog import Catalog
from hivelet.store.catalogs import CatalogStore
from hivelet.store.connection import OUTAGES as OUTAGES
from hivelet.store.connection import Database
from hivelet.store.runs import RunStore
from hivelet.store.signals import Signals
from hivelet.store.tasks import TaskStore

log = logging.getLogger(__name__)
_TICK_SECONDS = 0.25


@dataclass(frozen=True)
class EngineConfig:
    redis_url: str
    redis_password: str | None = None
    key_prefix: str = "hivelet"
    retention_seconds: int = 86_400
    lease_seconds: float = 15.0
    grace_seconds: float = 2.0
    """How long a worker that lost its link has to come back."""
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
        self.healthy = False

    async def catalog(self, namespace: str) -> Catalog:
        if catalog := await self.catalogs.get(namespace):
            return catalog
        raise HiveletError(Reason.NOT_FOUND, f"Namespace `{namespace}` has no Agent or Swarm.")

    async def publish(self, catalog: Catalog) -> None:
        """Replaces a namespace's catalog. Tasks that nobody is left to do fail."""
        old = await self.catalogs.get(catalog.namespace)
        if old and old.model_dump_json() == catalog.model_dump_json():
            return
        kept = set(catalog.seats()) if old and old.tenant == catalog.tenant else set()

        async def fail_orphans() -> None:
            for seat in old.seats() if old else []:
                if old and seat not in kept:
                    gone = Outcome.failed(Reason.AGENT_REMOVED, f"`{seat}` was removed while it had this task.")
                    await self.runs.fail_seat(old.tenant, seat, gone)

        # Before, so that a crash in between is mended by the retry. After, for tasks that arrived meanwhile.
        await fail_orphans()
        if old and (old.tenant != catalog.tenant or not catalog.names()):
            await self.catalogs.remove(old)
        if catalog.names():
            await self.catalogs.put(catalog)
        await fail_orphans()

    async def serve(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self.signals.listen())
            group.create_task(self._keep_time())

    async def _keep_time(self) -> None:
        late = Outcome.failed(OUT_OF_TIME.reason, OUT_OF_TIME.message)
        healthy_since = 0.0
        while True:
            try:
                if not self.healthy:
                    await self.database.check_format()
                    self.healthy, healthy_since = True, time.monotonic()
                # No worker could renew during an outage, so each gets the time to do so now.
                leases = time.monotonic() - healthy_since > HEARTBEAT_SECONDS
                for tenant in (await self.catalogs.tenants()).values():
                    while await self.runs.tick(tenant, late, leases=leases):
                        pass
            except OUTAGES as error:
                if self.healthy or not healthy_since:
                    log.warning("Redis does not answer: %s", error)
                self.healthy, healthy_since = False, time.monotonic()
            await asyncio.sleep(_TICK_SECONDS)
