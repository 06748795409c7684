"""Knows when all of a task's branches wait, so that it can leave its worker."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from hivelet import limits
from hivelet.sdk import branches
from hivelet.sdk.connection import Released

_OUTSIDE_SECONDS = 0.25
# In these, a branch waits for other branches. Not `Event.wait` or `Queue.get`: network libraries wait there too.
_JOINS = {
    ("asyncio.taskgroups", "__aexit__"),
    ("asyncio.taskgroups", "_aexit"),
    ("asyncio.tasks", "_wait"),
    ("asyncio.tasks", "_wait_for_one"),
    ("asyncio.locks", "acquire"),
}


def _joins(task: asyncio.Task[Any]) -> bool:
    coroutine: Any = task.get_coro()
    while frame := getattr(coroutine, "cr_frame", None):
        if (frame.f_globals.get("__name__"), frame.f_code.co_name) in _JOINS:
            return True
        coroutine = coroutine.cr_await
    return False


class Activity:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._scopes: dict[str, branches.Tasks] = {}
        self._inside: dict[asyncio.Task[Any], int] = {}
        self._waiting: dict[asyncio.Task[Any], tuple[str, bool]] = {}
        self._held: branches.Tasks = set()
        self._pins = 0
        self._changed = asyncio.Event()
        self._open = asyncio.Event()
        self._open.set()
        self._stopped = self._resting = False

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting)

    async def admit(self) -> None:
        """Holds an effect back while the gateway decides on parking, and lets none out afterwards."""
        self._held.add(branch := _current())
        try:
            await self._open.wait()
            if self._resting and not self._pins:
                await asyncio.Future()
        finally:
            self._held.discard(branch)
        if self._stopped:
            raise Released

    @contextmanager
    def scope(self, path: str) -> Iterator[None]:
        """A step, or the task's top level. What it leaves running, such as a library's keep-alive, is no branch."""
        self._scopes[path] = tasks = {_current()}
        try:
            with branches.within(path, tasks):
                yield
        finally:
            del self._scopes[path]

    @contextmanager
    def pinned(self) -> Iterator[None]:
        """For work that a replay would spoil."""
        self._pins += 1
        try:
            yield
        finally:
            self._pins -= 1

    @contextmanager
    def effect(self, key: str, *, outside: bool = False) -> Iterator[Callable[[], None]]:
        """Yields what to call if the effect turns out to be a durable wait. `outside`: for more than a child."""
        branch = _current()

        def wait() -> None:
            if branch not in self._waiting:
                self._waiting[branch] = (key, outside)
                self._changed.set()
                self._on_change()

        self._inside[branch] = self._inside.get(branch, 0) + 1
        try:
            yield wait
        finally:
            if self._waiting:
                self._changed.set()
            self._waiting.pop(branch, None)
            self._inside[branch] -= 1
            if not self._inside[branch]:
                del self._inside[branch]

    def _idle(self, future: asyncio.Future[Any] | None) -> bool:
        """Follows what a branch awaits. Whatever it does not recognise counts as work, which only delays parking."""
        if future is None:
            return False
        if future.done() or future in self._waiting or future in self._held:
            return True
        if isinstance(future, asyncio.Task):
            awaited = getattr(future, "_fut_waiter", None)
            return awaited is not None and not awaited.done() and (_joins(future) or self._idle(awaited))
        gathered = getattr(future, "_children", ())
        return bool(gathered) and all(map(self._idle, gathered))

    def _at_rest(self) -> bool:
        return not self._pins and all(map(self._idle, set(self._inside).union(*self._scopes.values())))

    async def until_parked(self, park: Callable[[list[str]], Awaitable[bool]]) -> None:
        while True:
            self._changed.clear()
            # A wait for the outside parks soon, because that is what stops the run's clock.
            outside = any(outside for _, outside in self._waiting.values())
            with suppress(TimeoutError):
                async with asyncio.timeout(_OUTSIDE_SECONDS if outside else limits.PARK_SECONDS):
                    await self._changed.wait()
                continue
            # Parking would start the clock of an `asyncio.timeout` again, so that it never ran out.
            is_timed = any(map(branches.is_timed, set(self._inside).union(*self._scopes.values())))
            if self._waiting and self._open.is_set() and self._at_rest() and not is_timed:
                self._open.clear()
                if await park([key for key, _ in self._waiting.values()]):
                    return
                self._open.set()

    async def come_to_rest(self) -> None:
        """Lets no new effect out, and waits for those that have begun."""
        self._resting = True
        while not self._at_rest():
            await asyncio.sleep(0.02)

    def stop(self) -> None:
        self._stopped = True
        self._open.set()
        for branch in set(self._inside).union(*self._scopes.values()):
            branch.cancel()


def _current() -> asyncio.Task[Any]:
    task = asyncio.current_task()
    assert task is not None
    return task
