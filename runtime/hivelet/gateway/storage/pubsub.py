"""Delivers the scripts' signals to waiting code. A signal carries no state, so a waiter must read Redis again.

A gateway hears only the tenants that it has waiters for. It gets its own scripts' signals with their replies.
"""

import asyncio
import math
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import TypeVar

from hivelet.gateway.storage.database import Database
from hivelet.gateway.storage.subscription import Subscription

# Redis does not promise to deliver a signal, so by default no waiter sleeps longer than this.
_POLL_SECONDS = 5.0
_UNUSED_SECONDS = 60


class Watch:
    """Wakes a waiter. Each signal has the time of its script, so one that the waiter has already seen is ignored."""

    def __init__(self) -> None:
        self.event = asyncio.Event()
        self.idle_since: Callable[[], float | None] = lambda: None
        """Returns since when the waiter has had nothing else to do, if it wants `PubSub.wake_idle` to pick it."""
        self._seen = self._newest = 0.0

    def notify(self, topic: str, time_us: float = math.inf) -> None:
        if time_us > self._seen:
            self._newest = max(self._newest, time_us)
            self.event.set()

    def has_read(self, time_us: float) -> None:
        """Notes that the waiter has read the state as it was at this time of Redis."""
        self._seen = time_us
        if self._newest <= time_us:
            self.event.clear()

    async def changed(self, seconds: float | None = _POLL_SECONDS) -> bool:
        """Waits for a signal, or for `seconds` in case the signal was lost.

        Other code may set `event` too. Only then is the result False.
        """
        if not self.event.is_set():
            timer = None if seconds is None else asyncio.get_running_loop().call_later(seconds, self.notify, "")
            try:
                await self.event.wait()
            finally:
                if timer:
                    timer.cancel()
        newest, self._newest = self._newest, 0
        self._seen = 0 if newest == math.inf else max(self._seen, newest)
        self.event.clear()
        return newest > 0


class TopicWatch(Watch):
    """Also collects the topics that were signalled, so that a waiter with many need not read them all again."""

    def __init__(self) -> None:
        super().__init__()
        self.topics: set[str] = set()

    def notify(self, topic: str, time_us: float = math.inf) -> None:
        self.topics.add(topic)
        self.event.set()


W = TypeVar("W", bound=Watch)


class PubSub:
    """Keeps the watches of every waiter in the process."""

    def __init__(self, database: Database, subscription: Subscription) -> None:
        self._database = database
        self._subscription = subscription
        self._watches: dict[str, dict[str, set[Watch]]] = {}
        """The watches by tenant and topic. A tenant is here for as long as its channel is subscribed to."""
        database.on_signals, database.wake_idle = self._deliver, self.wake_idle

    def watch(self, tenant: str, *topics: str) -> AbstractContextManager[Watch]:
        """Watches a tenant's topics. Enter it before you read the state, or you may miss a change in between."""
        return self.adding(Watch(), tenant, topics)

    @contextmanager
    def adding(self, watch: W, tenant: str, topics: Collection[str]) -> Iterator[W]:
        """Works like `watch`, for a watch that exists already."""
        if (watches := self._watches.get(tenant)) is None:
            watches = self._watches[tenant] = {}
            self._subscription.add(self._database.key(tenant, "signals"), partial(self._receive, tenant))
        for topic in topics:
            watches.setdefault(topic, set()).add(watch)
        try:
            yield watch
        finally:
            for topic in topics:
                if (others := watches.get(topic)) is not None:
                    others.discard(watch)
                    if not others:
                        del watches[topic]

    def wake_idle(self, tenant: str, topic: str) -> None:
        """Wakes the waiter of a topic that has been idle for longest, ahead of a signal that is about to come."""
        waiting = (each for each in self._watches.get(tenant, {}).get(topic, ()) if not each.event.is_set())
        if idle := {since: each for each in waiting if (since := each.idle_since())}:
            idle[min(idle)].event.set()

    async def drop_unused(self) -> None:
        """Keeps ending the subscriptions of tenants that have no waiter."""
        while True:
            await asyncio.sleep(_UNUSED_SECONDS)
            for tenant in [tenant for tenant, watches in self._watches.items() if not watches]:
                del self._watches[tenant]
                self._subscription.remove(self._database.key(tenant, "signals"))

    def _receive(self, tenant: str, message: bytes | None) -> None:
        if message is None:
            # Anything may have happened while there was no subscription.
            for topic, watches in self._watches[tenant].items():
                for watch in watches:
                    watch.notify(topic)
        elif not self._database.keeps_back(message):
            self._deliver(tenant, message)

    def _deliver(self, tenant: str, message: bytes) -> None:
        """`message` is a list of topics. That of a script starts with `#CALL` and the script's time."""
        if watches := self._watches.get(tenant):
            topics = message.decode().split()
            time_us = float(topics[1]) if message.startswith(b"#") else math.inf
            for topic in topics:
                for watch in watches.get(topic, ()):
                    watch.notify(topic, time_us)
