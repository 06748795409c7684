"""One keyed work queue: a key is worked on by one worker at a time, and is retried until it succeeds."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from hivelet.errors import HiveletError
from hivelet.kube import KubeError

log = logging.getLogger(__name__)
K = TypeVar("K", bound=Hashable)
_LONGEST_BACKOFF_SECONDS = 10


class WorkQueue(Generic[K]):
    def __init__(self, reconcile: Callable[[K], Awaitable[float | None]]) -> None:
        """`reconcile` returns the seconds after which it wants the key again, if it does."""
        self._reconcile = reconcile
        self._ready: asyncio.Queue[K] = asyncio.Queue()
        self._dirty: set[K] = set()
        self._active: set[K] = set()
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._failures: dict[K, int] = {}

    def add(self, key: K) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()
        if key not in self._dirty and key not in self._active:
            self._ready.put_nowait(key)
        self._dirty.add(key)

    async def serve(self, workers: int) -> None:
        await asyncio.gather(*(self._work() for _ in range(workers)))

    async def _work(self) -> None:
        while True:
            key = await self._ready.get()
            self._dirty.discard(key)
            self._active.add(key)
            again = await self._attempt(key)
            self._active.discard(key)
            if key in self._dirty:
                self._ready.put_nowait(key)
            elif again is not None:
                self._timers[key] = asyncio.get_running_loop().call_later(again, self.add, key)

    async def _attempt(self, key: K) -> float | None:
        try:
            again = await self._reconcile(key)
        except Exception as error:
            expected = isinstance(error, KubeError | HiveletError)
            log.warning("Will try %s again: %s", key, error, exc_info=not expected)
            self._failures[key] = failures = min(self._failures.get(key, 0) + 1, 10)
            return float(min(0.1 * 2**failures, _LONGEST_BACKOFF_SECONDS))
        self._failures.pop(key, None)
        return again
