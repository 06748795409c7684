"""How it is made known that a task went on without memory or the embedder."""

import logging
import time
from contextlib import suppress
from typing import Literal

from cachetools import TTLCache

from hivelet import metrics
from hivelet.engine.core import OUTAGES, Engine
from hivelet.engine.events import Events
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.grants import Origin
from hivelet.link.events import Event
from hivelet.resources.catalog import Catalog
from hivelet.store.connection import REFUSALS
from hivelet.values import digest

log = logging.getLogger(__name__)
_TYPE = "hivelet.memory.failed"
# A handler that uses memory fails in its turn, so there is one event for each cause in this time.
_QUIET_SECONDS = 60
Part = Literal["store", "embedder"]


class Alarms:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._raised: TTLCache[str, bool] = TTLCache(10_000, _QUIET_SECONDS)

    async def sound(self, catalog: Catalog, part: Part, agent: str, error: Exception) -> None:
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
            await Events(self._engine, catalog).post(event, Origin(name="hivelet"))
