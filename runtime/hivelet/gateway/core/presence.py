"""Tells the other gateways which agents have a worker linked to this one."""

import asyncio
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from hivelet.gateway.core.records.tasks import WorkerInfo
from hivelet.gateway.core.stores.catalogs import CatalogStore
from hivelet.gateway.storage.database import OUTAGES, REFUSALS
from hivelet.resources.pools import Role

_STARTING_SECONDS = 10


class Presence:
    def __init__(self, store: CatalogStore, seconds: float, grace: float) -> None:
        self._store = store
        self._seconds, self._grace = seconds, grace
        self._id = uuid.uuid4().hex[:12]
        self._links: dict[str, Counter[str]] = {}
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
            self._changed.set()

    @contextmanager
    def linked(self, worker: WorkerInfo) -> Iterator[None]:
        self._count(worker, 1)
        try:
            yield
        finally:
            self._count(worker, -1)

    async def serve(self) -> None:
        """Announces the linked agents in Redis whenever they change, and again before an announcement expires."""
        while True:
            self._changed.clear()
            links, self._links = self._links, {tenant: +counts for tenant, counts in self._links.items() if +counts}
            for tenant, counts in links.items():
                with suppress(*OUTAGES, *REFUSALS):
                    seconds = {name: self._seconds if count else self._grace for name, count in counts.items()}
                    await self._store.announce(tenant, self._id, seconds)
            with suppress(TimeoutError):
                async with asyncio.timeout(self._seconds / 3):
                    await self._changed.wait()
