"""Detects stalled gateways. A stalled gateway's workers cannot renew their leases, although they are alive."""

import asyncio
import logging
import time
from contextlib import suppress

from hivelet.gateway.core.engine import Engine
from hivelet.gateway.core.stores import gateways
from hivelet.gateway.storage.database import OUTAGES

log = logging.getLogger(__name__)
_CHECK_SECONDS, _STALL_SECONDS = 1, 2.5
# A gateway whose node is lost looks stalled for minutes, and dead workers' tasks must not wait that long.
_LONGEST_STALL_SECONDS = 90


class StallDetector:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._last_check = time.monotonic()
        self._extension = 0.0
        self._others: dict[str, float] = {}
        """The time at which each other gateway was first seen to be stalled."""

    def _note_own_stall(self) -> None:
        now = time.monotonic()
        if (gap := now - self._last_check) > _STALL_SECONDS:
            self._extension = max(self._extension, gap)
            if gap > self._engine.config.lease_seconds / 2:
                log.warning("This gateway was stalled for %.0f s, so it renews every lease.", gap)
        self._last_check = now

    def take_lease_extension(self) -> float:
        """Returns the least time, in seconds from now, to which every lease must be extended. It then resets it."""
        if time.monotonic() - self._last_check > _STALL_SECONDS:
            self._note_own_stall()
        extension, self._extension = self._extension, 0
        return min(extension, self._engine.config.lease_seconds)

    async def serve(self) -> None:
        engine = self._engine
        while True:
            with suppress(*OUTAGES):
                stalled, now = (
                    await gateways.check_in(engine.database, engine.subscription.own_channel),
                    time.monotonic(),
                )
                self._others = {name: self._others.get(name, now) for name in stalled}
                if any(now - since < _LONGEST_STALL_SECONDS for since in self._others.values()):
                    self._extension = engine.config.lease_seconds
            if engine.presence.token_check_failed:
                engine.presence.token_check_failed, self._extension = False, engine.config.lease_seconds
            await asyncio.sleep(_CHECK_SECONDS)
            self._note_own_stall()
