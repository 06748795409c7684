"""Holds a gateway's one subscription to Redis, which has only the channels that the gateway needs at the moment."""

import asyncio
import math
import time
import uuid
from collections.abc import Callable
from typing import Any

from redis import exceptions

from hivelet.gateway.storage.database import OUTAGES, Database

_PING_SECONDS = 5
_RESTART_SECONDS = 5
"""How long Redis may be away before the waiters hear of it."""
Listener = Callable[[bytes | None], None]
"""Receives each message of a channel. It gets None when the subscription begins or breaks, as some may be lost."""


class Subscription:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.own_channel = f"{database.prefix}:gateway:{uuid.uuid4().hex[:12]}"
        """A channel on which nothing is sent. The subscription to it shows other gateways that this process exists."""
        self._listeners: dict[bytes, Listener] = {self.own_channel.encode(): lambda _: None}
        self._added: set[bytes] = set()
        self._changed = asyncio.Event()
        self._heard = True
        self.is_open = False

    def add(self, channel: str, listener: Listener) -> None:
        """Subscribes to a channel, which may have one listener."""
        self._listeners[channel.encode()] = listener
        self._added.add(channel.encode())
        self._changed.set()

    def remove(self, channel: str) -> None:
        del self._listeners[channel.encode()]
        self._changed.set()

    async def serve(self) -> None:
        outage_at = math.inf
        while True:
            try:
                async with self._database.redis.pubsub() as connection, asyncio.TaskGroup() as group:
                    await connection.subscribe(self.own_channel)
                    group.create_task(self._keep_channels(connection))
                    group.create_task(self._read(connection))
                    await self._ping(connection)
            except* OUTAGES:
                pass
            if self.is_open:
                self.is_open, outage_at = False, time.monotonic() + _RESTART_SECONDS
            elif time.monotonic() > outage_at:
                # Each waiter now meets the outage, so that its worker or its operator moves to another gateway.
                outage_at = math.inf
                for listener in list(self._listeners.values()):
                    listener(None)
            await asyncio.sleep(0.2)

    async def _keep_channels(self, connection: Any) -> None:
        subscribed = {self.own_channel.encode()}
        while True:
            self._changed.clear()
            # A channel that was removed and added again is subscribed to again, so that its new listener gets None.
            new, old = self._listeners.keys() - (subscribed - self._added), subscribed - self._listeners.keys()
            subscribed, self._added = set(self._listeners), set()
            if new:
                await connection.subscribe(*new)
            if old:
                await connection.unsubscribe(*old)
            await self._changed.wait()

    async def _read(self, connection: Any) -> None:
        while True:
            reply = await connection.parse_response(block=True)
            self._heard = self.is_open = True
            kind, *rest = reply if isinstance(reply, list) else [reply]
            if kind == b"unsubscribe":
                # The library keeps a list of channels too, and would otherwise renew this one after a reconnect.
                await connection.handle_message(reply)
            elif kind in (b"message", b"subscribe") and (listener := self._listeners.get(rest[0])):
                listener(rest[1] if kind == b"message" else None)

    async def _ping(self, connection: Any) -> None:
        """Raises an outage if Redis goes silent, because a master that is cut off does not close the connection."""
        while True:
            self._heard = False
            await connection.ping()
            # The seconds are counted one by one, so that a stall of this process does not use them up.
            for _ in range(_PING_SECONDS):
                await asyncio.sleep(1)
            if not self._heard:
                raise exceptions.TimeoutError("The subscription does not answer.")
