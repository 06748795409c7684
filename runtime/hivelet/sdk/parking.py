"""Knows when all of a task's branches wait, so that it can leave its worker."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from hivelet.sdk.connection import Released


class Activity:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._inside: dict[asyncio.Task[Any], int] = {}
        self._waiting: dict[asyncio.Task[Any], str] = {}
        self._changes = 0
        self._open = asyncio.Event()
        self._open.set()
        self._stopped = False

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting)

    async def admit(self) -> None:
        """Holds an effect back while the gateway decides on parking, and lets none out afterwards."""
        await self._open.wait()
        if self._stopped:
            raise Released

    @contextmanager
    def effect(self, key: str) -> Iterator[Callable[[], None]]:
        """Yields what to call if the effect turns out to be a durable wait."""
        branch = asyncio.current_task()
        assert branch is not None

        def wait() -> None:
            self._waiting[branch] = key
            self._on_change()

        self._inside[branch] = self._inside.get(branch, 0) + 1
        try:
            yield wait
        finally:
            self._changes += 1
            self._waiting.pop(branch, None)
            self._inside[branch] -= 1
            if not self._inside[branch]:
                del self._inside[branch]

    def _idle(self, future: asyncio.Future[Any] | None) -> bool:
        """Follows what a branch awaits. Whatever it does not recognise counts as work, which only delays parking."""
        if future is None:
            return False
        if future.done() or future in self._waiting:
            return True
        if isinstance(future, asyncio.Task):
            return self._idle(getattr(future, "_fut_waiter", None))
        gathered = getattr(future, "_children", ())
        return bool(gathered) and all(map(self._idle, gathered))

    async def until_parked(self, seconds: float, park: Callable[[list[str]], Awaitable[bool]]) -> None:
        while True:
            before = self._changes
            await asyncio.sleep(seconds)
            if self._waiting and self._changes == before and all(map(self._idle, self._inside)):
                self._open.clear()
                if await park(list(self._waiting.values())):
                    return
                self._open.set()

    def stop(self) -> None:
        self._stopped = True
        self._open.set()
        for branch in self._inside:
            branch.cancel()
