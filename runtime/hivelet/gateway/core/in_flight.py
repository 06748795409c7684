"""Tracks the model and tool calls that the gateway is making for tasks."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

from hivelet.base.pacing import paced
from hivelet.gateway.core.stores.tasks import TaskStore
from hivelet.gateway.storage.database import OUTAGES, LeaseLost
from hivelet.gateway.storage.pubsub import PubSub, Watch

T = TypeVar("T")
_HANG_UP_SECONDS = 1
AT_PROVIDER: ContextVar[Callable[[], None]] = ContextVar("at_provider")
"""Tells the worker whose request is being served that the request only waits for a model."""


class InFlight:
    """Runs calls that must be finished and recorded even if the worker that requested them goes away."""

    def __init__(self, tasks: TaskStore, pubsub: PubSub) -> None:
        self._tasks = tasks
        self._pubsub = pubsub
        self._calls: dict[Hashable, asyncio.Task[Any]] = {}
        self._draining = False

    async def join(self, key: Hashable, start: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Returns the result of the call with this key, and starts that call unless it is already running."""
        if key not in self._calls:
            if self._draining:
                # This waits until the link closes, after which the worker asks another gateway.
                await asyncio.Future()
            self._calls[key] = call = asyncio.create_task(paced(start()))
            call.add_done_callback(lambda done: (self._calls.pop(key), done.cancelled() or done.exception()))
        result: T = await asyncio.shield(self._calls[key])
        return result

    async def drain(self, seconds: float) -> None:
        """Waits up to `seconds` for the running calls, because the gateway is stopping.

        It then cancels the remaining calls, and gives them a moment to record their end while Redis is still connected.
        """
        self._draining = True
        if self._calls:
            await asyncio.wait(self._calls.values(), timeout=seconds)
        for _ in range(2):
            if calls := list(self._calls.values()):
                for call in calls:
                    call.cancel()
                await asyncio.wait(calls, timeout=_HANG_UP_SECONDS)

    def watch(self, tenant: str, task: str) -> AbstractContextManager[Watch]:
        """Returns a watch for `unless_ended`. Enter it before a script that finds the task still running."""
        return self._pubsub.watch(tenant, f"halt:{task}")

    async def until_ended(self, tenant: str, task: str, watch: Watch | None = None) -> None:
        """Waits until the task has ended, or is being canceled."""
        if watch:
            await watch.changed()
        with self.watch(tenant, task) as watch:
            while True:
                with suppress(*OUTAGES):
                    if await self._tasks.has_ended(tenant, task):
                        return
                await watch.changed()

    async def unless_ended(self, tenant: str, task: str, work: Coroutine[Any, Any, T], watch: Watch | None = None) -> T:
        """Returns the result of `work`. If the task ends first, it cancels the work and raises `LeaseLost`."""
        call, ended = asyncio.create_task(paced(work)), asyncio.create_task(self.until_ended(tenant, task, watch))
        try:
            await asyncio.wait([call, ended], return_when=asyncio.FIRST_COMPLETED)
            if not call.done():
                raise LeaseLost
            return call.result()
        finally:
            call.cancel()
            ended.cancel()
