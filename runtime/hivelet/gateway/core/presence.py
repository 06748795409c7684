"""Tells the other gateways which agents have a worker linked to this one."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from hivelet.gateway.core.records.tasks import WorkerInfo
from hivelet.gateway.core.stores.catalogs import CatalogStore
from hivelet.gateway.storage.database import OUTAGES, REFUSALS
from hivelet.resources.pools import Role

_STARTING_SECONDS = 10
_ANNOUNCED_SECONDS = 1_800
"""How long an announcement lasts. It may be long, because it counts only while its gateway is alive."""


class Presence:
    def __init__(self, store: CatalogStore, gateway: str, grace: float) -> None:
        self._store = store
        self._gateway, self._grace = gateway, grace
        self._links: dict[str, Counter[str]] = {}
        self._unannounced: set[str] = set()
        self._changed = asyncio.Event()
        self._started = time.monotonic()
        self.token_check_failed = False
        """Whether a worker was unable to link, because its token could not be checked."""

    @property
    def startup_seconds_left(self) -> float:
        """Returns how much longer an absent worker may just be starting at the same time as this gateway."""
        return self._started + _STARTING_SECONDS - time.monotonic()

    def _count(self, worker: WorkerInfo, change: int) -> None:
        if worker.pool.role in (Role.AGENT, Role.ORCHESTRATOR):
            self._links.setdefault(worker.tenant, Counter())[worker.pool.owner] += change
            self._unannounced.add(worker.tenant)
            self._changed.set()

    @contextmanager
    def linked(self, worker: WorkerInfo) -> Iterator[None]:
        self._count(worker, 1)
        try:
            yield
        finally:
            self._count(worker, -1)

    def announce_again(self) -> None:
        """Has every link announced again, for when Redis may have lost some."""
        self._unannounced.update(self._links)
        self._changed.set()

    async def _announce(self, tenant: str) -> None:
        counts = self._links.pop(tenant, Counter())
        if +counts:
            self._links[tenant] = +counts
        seconds = {name: _ANNOUNCED_SECONDS if count else self._grace for name, count in counts.items()}
        try:
            await self._store.announce(tenant, self._gateway, seconds)
        except (*OUTAGES, *REFUSALS):
            self._links.setdefault(tenant, Counter()).update(dict.fromkeys(counts, 0))
            self._unannounced.add(tenant)

    async def serve(self) -> None:
        """Announces the linked agents in Redis whenever they change, and again before an announcement expires."""
        renewal = 0.0
        while True:
            if time.monotonic() >= renewal:
                renewal = time.monotonic() + _ANNOUNCED_SECONDS / 2
                self.announce_again()
            self._changed.clear()
            tenants, self._unannounced = self._unannounced, set()
            for tenant in tenants:
                await self._announce(tenant)
            with suppress(TimeoutError):
                async with asyncio.timeout(1 if self._unannounced else renewal - time.monotonic()):
                    await self._changed.wait()
