"""Implements a keyed work queue. Only one worker handles a key at a time, and a key is retried until it succeeds."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from hivelet.base import metrics
from hivelet.errors import HiveletError
from hivelet.k8s.kube import KubeError

log = logging.getLogger(__name__)
K = TypeVar("K", bound=Hashable)
_LONGEST_BACKOFF_SECONDS = 5


class WorkQueue(Generic[K]):
    def __init__(
        self, reconcile: Callable[[K], Awaitable[float | None]], group: Callable[[K], Hashable] = type
    ) -> None:
        """Creates a queue whose keys are served by `group` in turn.

        `reconcile` returns the seconds after which it wants the same key again, or None.
        """
        self._group = group
        self._reconcile = reconcile
        self._ready: dict[Hashable, deque[K]] = {}
        self._turns: asyncio.Queue[Hashable] = asyncio.Queue()
        self._dirty: set[K] = set()
        self._active: set[K] = set()
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._failures: dict[K, int] = {}

    def add(self, key: K) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()
        if key not in self._dirty and key not in self._active:
            self._enqueue(key)
        self._dirty.add(key)

    def _enqueue(self, key: K) -> None:
        if (group := self._group(key)) not in self._ready:
            self._turns.put_nowait(group)
        self._ready.setdefault(group, deque()).append(key)

    async def _next(self) -> K:
        key = self._ready[group := await self._turns.get()].popleft()
        if self._ready[group]:
            self._turns.put_nowait(group)
        else:
            del self._ready[group]
        return key

    async def serve(self, workers: int) -> None:
        await asyncio.gather(*(self._work() for _ in range(workers)))

    async def _work(self) -> None:
        while True:
            key = await self._next()
            self._dirty.discard(key)
            self._active.add(key)
            again = await self._attempt(key)
            self._active.discard(key)
            if key in self._dirty:
                self._enqueue(key)
            elif again is not None:
                self._timers[key] = asyncio.get_running_loop().call_later(again, self.add, key)

    async def _attempt(self, key: K) -> float | None:
        try:
            with metrics.RECONCILE_SECONDS.time():
                again = await self._reconcile(key)
        except Exception as error:
            metrics.RECONCILES.labels("failed").inc()
            expected = isinstance(error, KubeError | HiveletError)
            log.warning("Will try %s again: %s", key, error, exc_info=not expected)
            self._failures[key] = failures = min(self._failures.get(key, 0) + 1, 10)
            return float(min(0.1 * 2**failures, _LONGEST_BACKOFF_SECONDS))
        metrics.RECONCILES.labels("done").inc()
        self._failures.pop(key, None)
        return again
