"""Takes tasks while it has room for them."""

import asyncio
from contextlib import suppress

from hivelet import limits
from hivelet.link import messages as m
from hivelet.sdk.attempt import Attempt, Handler
from hivelet.sdk.connection import Link, Released

_DRAIN_SECONDS = 20


class Worker:
    def __init__(self, link: Link, handler: Handler) -> None:
        self._link = link
        self._handler = handler
        self._attempts: dict[Attempt, asyncio.Task[None]] = {}
        self._changed = asyncio.Event()

    async def _take(self) -> asyncio.Task[None]:
        attempt = Attempt(self._link, await self._link.request(m.Take(), m.Assignment), self._changed.set)
        self._attempts[attempt] = running = asyncio.create_task(attempt.run(self._handler))
        running.add_done_callback(lambda _: self._attempts.pop(attempt))
        running.add_done_callback(lambda _: self._changed.set())
        return running

    async def _until_fewer_than(self, count: int) -> None:
        # A task that waits for a child takes no slot, or a tree of tasks could block itself.
        while sum(not attempt.activity.is_waiting for attempt in self._attempts) >= count:
            self._changed.clear()
            await self._changed.wait()

    async def serve(self) -> None:
        while True:
            await self._until_fewer_than(limits.WORKER_SLOTS)
            await self._take()

    async def serve_one(self) -> None:
        with suppress(Released):
            await asyncio.shield(await self._take())

    async def drain(self) -> None:
        """Lets busy tasks finish. The rest go to another worker when the link closes."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                await self._until_fewer_than(1)
