"""Knows when all of a task's branches wait, so that it can leave its worker."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from hivelet import limits
from hivelet.sdk.runtime import asyncio_internals, branches
from hivelet.sdk.runtime.connection import Released

_OUTSIDE_SECONDS, _UNSTEPPED_SECONDS = 0.25, 22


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

    async def hold(self, until: asyncio.Event) -> None:
        """A branch that is held back does no work."""
        self._held.add(branch := _current())
        try:
            await until.wait()
        finally:
            self._held.discard(branch)

    async def admit(self, key: str) -> None:
        """Holds an effect back while the gateway decides on parking, and lets none out afterwards.

        A worker that stops lets out only those inside a step, so that the step ends and is not run again.
        """
        await self.hold(self._open)
        if self._resting and not self._pins and not any(path and key.startswith(path) for path in self._scopes):
            await self.hold(asyncio.Event())
        if self._stopped:
            raise Released

    def scope_of(self, branch: asyncio.Task[Any]) -> str | None:
        """The innermost that has it. Any thread may ask."""
        return max((path for path, tasks in self._scopes.copy().items() if branch in tasks), key=len, default=None)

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

    def _idle(self, future: asyncio.Future[Any] | None, waits_for_tasks: Callable[[asyncio.Task[Any]], bool]) -> bool:
        """Follows what a branch awaits. Whatever it does not recognise counts as work, which only delays parking."""
        if future is None:
            return False
        if future.done() or future in self._waiting or future in self._held:
            return True
        if isinstance(future, asyncio.Task):
            awaited = asyncio_internals.awaited_future(future)
            if awaited is None or awaited.done():
                return False
            return waits_for_tasks(future) or self._idle(awaited, waits_for_tasks)
        gathered = asyncio_internals.gathered_futures(future)
        return bool(gathered) and all(self._idle(each, waits_for_tasks) for each in gathered)

    def _branches(self) -> branches.Tasks:
        return set(self._inside).union(*self._scopes.values())

    def _at_rest(self) -> bool:
        waits_for_tasks = asyncio_internals.waits_for_other_tasks
        return not self._pins and all(self._idle(each, waits_for_tasks) for each in self._branches())

    def is_quiet(self) -> bool:
        """Whether no branch is seen to work. That is less sure than being at rest."""
        # A wait on an event or a queue may be a network library's. It stops the run's clock, but parks nothing.
        waits_for_tasks = asyncio_internals.may_wait_for_other_tasks
        return bool(self._scopes) and all(self._idle(each, waits_for_tasks) for each in self._branches())

    async def until_parked(
        self, park: Callable[[list[str]], Awaitable[bool]], idle: Callable[[list[str]], Awaitable[bool]]
    ) -> None:
        """A task that only waits, and cannot park, says so with `idle`."""
        told: list[str] = []
        while True:
            self._changed.clear()
            # A wait for the outside parks soon, because that is what stops the run's clock.
            outside = any(outside for _, outside in self._waiting.values())
            with suppress(TimeoutError):
                async with asyncio.timeout(_OUTSIDE_SECONDS if outside or told else limits.PARK_SECONDS):
                    await self._changed.wait()
                if told:
                    await idle(told := [])
                continue
            keys = [key for key, _ in self._waiting.values()]
            # Parking would start the clock of an `asyncio.timeout` again, so that it never ran out.
            is_timed = any(map(asyncio_internals.is_inside_timeout, self._branches()))
            if keys and self._open.is_set() and self._at_rest() and not is_timed:
                self._open.clear()
                if await park(keys):
                    return
                self._open.set()
            elif (waited := keys if keys and self.is_quiet() else []) != told:
                told = waited if await idle(waited) else []

    async def come_to_rest(self) -> None:
        """Lets the steps and effects that have begun finish. Other code gets only a while: any replay repeats it."""
        self._resting, late = True, time.monotonic() + _UNSTEPPED_SECONDS
        while not self._at_rest():
            only_waits = self._inside.keys() <= self._waiting.keys() and not any(self._scopes)
            if time.monotonic() > late and (only_waits or (self._waiting and self.is_quiet())):
                return
            await asyncio.sleep(0.02)

    def stop(self) -> branches.Tasks:
        """Gives the branches that it has canceled."""
        self._stopped = True
        self._open.set()
        for branch in (canceled := self._branches()):
            branch.cancel()
        return canceled


def _current() -> asyncio.Task[Any]:
    task = asyncio.current_task()
    assert task is not None
    return task
