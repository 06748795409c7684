"""Reports that a task continued without memory or without the embedder, because one of them failed."""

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
# A handler of this event may use memory and fail too. So each cause produces at most one event in this period.
_QUIET_SECONDS = 60
FailedPart = Literal["store", "embedder"]


class FailureEvents:
    def __init__(self, events_in: PerNamespace[EventBus]) -> None:
        self._events_in = events_in
        self._reported: TTLCache[str, bool] = TTLCache(10_000, _QUIET_SECONDS)

    async def report(self, catalog: Catalog, part: FailedPart, agent: str, error: Exception) -> None:
        """Counts a failure.

        Also logs it and publishes `hivelet.memory.failed`, at most once a minute for each cause.
        """
        metrics.MEMORY_FAILURES.labels(part).inc()
        # The event omits the error's message, which might reveal one user's text to another user's handler.
        reason = error.reason if isinstance(error, HiveletError) else Reason.UNAVAILABLE.value
        data = {"part": part, "agent": agent, "reason": reason}
        if (id := digest(catalog.tenant, data, int(time.time() / _QUIET_SECONDS))) in self._reported:
            return
        self._reported[id] = True
        log.warning(
            "The memory %s failed for %s/%s, which continues without it: %s",
            part,
            catalog.namespace,
            agent or "*",
            error,
        )
        with suppress(HiveletError, *OUTAGES, *REFUSALS):
            event = Event(id=id, source="hivelet", type=_TYPE, data=data)
            await self._events_in(catalog).post(event, CallerInfo(name="hivelet"))
