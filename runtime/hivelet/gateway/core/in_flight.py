"""Tracks the model and tool calls that the gateway is making for tasks."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from contextlib import suppress
from typing import Any, TypeVar

from hivelet.base.pacing import paced
from hivelet.gateway.core.stores.tasks import TaskStore
from hivelet.gateway.storage.database import OUTAGES, LeaseLost
from hivelet.gateway.storage.pubsub import PubSub

T = TypeVar("T")
_HANG_UP_SECONDS = 1


class InFlight:
    """Calls that are finished and recorded even if the worker that wanted them goes away."""

    def __init__(self, tasks: TaskStore, pubsub: PubSub) -> None:
        self._tasks = tasks
        self._pubsub = pubsub
        self._calls: dict[Hashable, asyncio.Task[Any]] = {}
        self._draining = False

    async def join(self, key: Hashable, start: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if key not in self._calls:
            if self._draining:
                # Its link is about to close, and the worker then asks another gateway.
                await asyncio.Future()
            self._calls[key] = call = asyncio.create_task(paced(start()))
            call.add_done_callback(lambda done: (self._calls.pop(key), done.cancelled() or done.exception()))
        result: T = await asyncio.shield(self._calls[key])
        return result

    async def drain(self, seconds: float) -> None:
        """For a gateway that stops. A call that outlasts this gets a moment to settle while Redis is still there."""
        self._draining = True
        if self._calls:
            await asyncio.wait(self._calls.values(), timeout=seconds)
        for _ in range(2):
            if calls := list(self._calls.values()):
                for call in calls:
                    call.cancel()
                await asyncio.wait(calls, timeout=_HANG_UP_SECONDS)

    async def until_ended(self, tenant: str, task: str) -> None:
        with self._pubsub.watch(tenant, f"halt:{task}") as watch:
            while True:
                with suppress(*OUTAGES):
                    if await self._tasks.has_ended(tenant, task):
                        return
                await watch.changed()

    async def unless_ended(self, tenant: str, task: str, work: Coroutine[Any, Any, T]) -> T:
        """Hangs up, and raises `LeaseLost`, as soon as the task ends."""
        call, ended = asyncio.create_task(paced(work)), asyncio.create_task(self.until_ended(tenant, task))
        try:
            await asyncio.wait([call, ended], return_when=asyncio.FIRST_COMPLETED)
            if not call.done():
                raise LeaseLost
            return call.result()
        finally:
            call.cancel()
            ended.cancel()
