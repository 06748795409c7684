"""Delivers the scripts' signals to waiting code. A signal carries no state, so a waiter must read Redis again."""

import asyncio
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from hivelet.gateway.storage.database import OUTAGES, Database

# A signal is lost if the subscription dies unnoticed, so no waiter sleeps longer than this.
_POLL_SECONDS = 5.0


class Watch:
    def __init__(self) -> None:
        self.event = asyncio.Event()

    async def changed(self) -> None:
        """Waits for a signal, or for a few seconds in case the signal was lost."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_POLL_SECONDS):
                await self.event.wait()
        self.event.clear()


class PubSub:
    """Holds the one Redis subscription that every waiter in the process shares."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.own_channel = f"{database.prefix}:gateway:{uuid.uuid4().hex[:12]}"
        """A channel on which nothing is sent. The subscription to it shows other gateways that this process exists."""
        self._watches: dict[tuple[str, str], set[Watch]] = {}

    @contextmanager
    def watch(self, tenant: str, *topics: str) -> Iterator[Watch]:
        """Watches a tenant's topics. Enter it before you read the state, or you may miss a change in between."""
        watch = Watch()
        keys = [(self._database.key(tenant, "signals"), topic) for topic in topics]
        for key in keys:
            self._watches.setdefault(key, set()).add(watch)
        try:
            yield watch
        finally:
            for key in keys:
                self._watches[key].discard(watch)
                if not self._watches[key]:
                    del self._watches[key]

    async def listen(self) -> None:
        while True:
            with suppress(*OUTAGES):
                async with self._database.redis.pubsub() as subscription:
                    await subscription.psubscribe(self._database.key("*", "signals"))
                    await subscription.subscribe(self.own_channel)
                    pinged = False
                    # A master that is cut off does not close the connection, so only an unanswered ping reveals it.
                    while (message := await subscription.get_message(timeout=_POLL_SECONDS)) or not pinged:
                        if pinged := not message:
                            await subscription.ping()
                        else:
                            self._deliver(message["type"], message["channel"], message["data"])
            await asyncio.sleep(0.2)

    def _deliver(self, kind: str, channel: bytes, topics: bytes) -> None:
        if kind == "psubscribe":
            # Anything may have happened while there was no subscription.
            keys = list(self._watches)
        elif kind == "pmessage":
            keys = [(channel.decode(), topic) for topic in topics.decode().split()]
        else:
            return
        for key in keys:
            for watch in self._watches.get(key, ()):
                watch.event.set()
