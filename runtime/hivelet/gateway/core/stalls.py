"""Finds out when a gateway is stalled. Its workers cannot renew their leases then, and yet are not dead."""

import asyncio
import logging
import time
from contextlib import suppress

from hivelet.gateway.core.engine import Engine
from hivelet.gateway.core.stores import gateways
from hivelet.gateway.storage.database import OUTAGES

log = logging.getLogger(__name__)
_LOOK_SECONDS, _STALL_SECONDS = 1, 2.5
# One whose node is lost looks the same for minutes, and dead workers' tasks must not wait that long.
_LONGEST_STALL_SECONDS = 90


class StallDetector:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._looked = time.monotonic()
        self._owed = 0.0
        self._others: dict[str, float] = {}
        """Since when each stalled gateway is known to be."""

    def _note_own(self) -> None:
        now = time.monotonic()
        if (gap := now - self._looked) > _STALL_SECONDS:
            self._owed = max(self._owed, gap)
            if gap > self._engine.config.lease_seconds / 2:
                log.warning("This gateway stood still for %.0f s. Every lease is renewed.", gap)
        self._looked = now

    def take_owed(self) -> float:
        """For how long from now no lease may end."""
        if time.monotonic() - self._looked > _STALL_SECONDS:
            self._note_own()
        owed, self._owed = self._owed, 0
        return min(owed, self._engine.config.lease_seconds)

    async def serve(self) -> None:
        engine = self._engine
        while True:
            with suppress(*OUTAGES):
                stalled, now = await gateways.check_in(engine.database, engine.pubsub.own_channel), time.monotonic()
                self._others = {name: self._others.get(name, now) for name in stalled}
                if any(now - since < _LONGEST_STALL_SECONDS for since in self._others.values()):
                    self._owed = engine.config.lease_seconds
            if engine.presence.turned_away:
                engine.presence.turned_away, self._owed = False, engine.config.lease_seconds
            await asyncio.sleep(_LOOK_SECONDS)
            self._note_own()
