"""Wake-up calls from the scripts. A signal carries no state: whoever wakes reads Redis again."""

import asyncio
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from hivelet.gateway.storage.database import OUTAGES, Database

# A signal is lost when the subscription dies in silence, so nobody sleeps longer than this.
_LOOK_AGAIN_SECONDS = 5.0


class Watch:
    def __init__(self) -> None:
        self.event = asyncio.Event()

    async def changed(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_LOOK_AGAIN_SECONDS):
                await self.event.wait()
        self.event.clear()


class PubSub:
    """One subscription, shared by every waiter in the process."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.own_channel = f"{database.prefix}:gateway:{uuid.uuid4().hex[:12]}"
        """Nothing is sent on it. Its subscription shows that this process is there."""
        self._watches: dict[tuple[str, str], set[Watch]] = {}

    @contextmanager
    def watch(self, tenant: str, *topics: str) -> Iterator[Watch]:
        """Enter this before reading the state, or a change in between is missed."""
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
                    # A master that was cut off closes nothing, and only fails to answer the ping.
                    while (message := await subscription.get_message(timeout=_LOOK_AGAIN_SECONDS)) or not pinged:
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
