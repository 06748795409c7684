"""How it is made known that a task went on without memory or the embedder."""

import logging
import time
from contextlib import suppress
from typing import Literal

from cachetools import TTLCache

from hivelet.base import metrics
from hivelet.base.values import digest
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.catalogs import PerNamespace
from hivelet.gateway.features.events.bus import EventBus
from hivelet.gateway.storage.database import OUTAGES, REFUSALS
from hivelet.guardian.grants import CallerInfo
from hivelet.protocol.events import Event
from hivelet.resources.catalog import Catalog

log = logging.getLogger(__name__)
_TYPE = "hivelet.memory.failed"
# A handler that uses memory fails in its turn, so there is one event for each cause in this time.
_QUIET_SECONDS = 60
FailedPart = Literal["store", "embedder"]


class FailureEvents:
    def __init__(self, events_in: PerNamespace[EventBus]) -> None:
        self._events_in = events_in
        self._raised: TTLCache[str, bool] = TTLCache(10_000, _QUIET_SECONDS)

    async def report(self, catalog: Catalog, part: FailedPart, agent: str, error: Exception) -> None:
        metrics.MEMORY_FAILURES.labels(part).inc()
        # The event has no message, which might quote one user's text to another's handler.
        reason = error.reason if isinstance(error, HiveletError) else Reason.UNAVAILABLE.value
        data = {"part": part, "agent": agent, "reason": reason}
        if (id := digest(catalog.tenant, data, int(time.time() / _QUIET_SECONDS))) in self._raised:
            return
        self._raised[id] = True
        log.warning("The memory's %s failed for %s/%s, which goes on: %s", part, catalog.namespace, agent or "*", error)
        with suppress(HiveletError, *OUTAGES, *REFUSALS):
            event = Event(id=id, source="hivelet", type=_TYPE, data=data)
            await self._events_in(catalog).post(event, CallerInfo(name="hivelet"))
