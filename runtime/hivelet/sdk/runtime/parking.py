"""Detects when all of a task's branches are waiting, so that the task can be parked and free its worker."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from hivelet import limits
from hivelet.protocol.worker.link import Answered, Waiting
from hivelet.sdk.runtime import asyncio_internals, branches
from hivelet.sdk.runtime.connection import OnWaiting, Released

T = TypeVar("T")
_EXTERNAL_WAIT_SECONDS = 0.25
"""How long a task waits for a person, an event or a timer before it is parked."""
_DRAIN_OUTSIDE_STEPS_SECONDS = 22
"""How long a worker that shuts down waits for code that is outside any step."""
_Report = Callable[[list[str], float], Awaitable[bool]]
"""Tells the gateway the keys of the task's waits, and for how many seconds it has only waited without telling it."""


class Activity:
    """Tracks whether each branch of one attempt is working or waiting. A branch here is an asyncio task."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._scopes: dict[str, branches.Tasks] = {}
        self._open_effects: dict[asyncio.Task[Any], int] = {}
        self._waiting: dict[asyncio.Task[Any], tuple[str, bool]] = {}
        """For each branch in a durable wait: the effect's key, and whether the wait is for something outside the run.
        """
        self._at_models: branches.Tasks = set()
        """The branches that wait for a model's reply."""
        self._held: dict[asyncio.Task[Any], str] = {}
        """The branches that are blocked in `hold`, and so count as waiting, each with its path."""
        self._unwatched: dict[asyncio.Task[Any], str] = {}
        """The branches that are inside `unwatched`, each with the path under which its work has its keys."""
        self._pins = 0
        """The number of open `pinned` blocks. While there is one, the task is not parked."""
        self._changed = asyncio.Event()
        self._open = asyncio.Event()
        """An event that is cleared while the gateway decides whether to park the task."""
        self._open.set()
        self._stopped = self._draining = False

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting)

    @property
    def waits_for_model(self) -> bool:
        return bool(self._at_models)

    async def hold(self, until: asyncio.Event) -> None:
        """Waits for an event. In the meantime, the current branch counts as idle."""
        branch, position = _current(), branches.CURRENT.get(None)
        self._held[branch] = position.path if position else ""
        try:
            await until.wait()
        finally:
            self._held.pop(branch, None)

    async def unwatched(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Runs a framework's code, whose own tasks, queues and threads do not show what it is waiting for.

        The code counts as idle while one of its effects is in a durable wait. Its other steps and effects are still
        watched, so the task is not parked while one of those is at work.
        """
        branch, path, tasks = _current(), branches.CURRENT.get().fork().path, branches.Tasks()
        with branches.within(path, tasks):
            running = asyncio.create_task(work())
        self._unwatched[branch], cancellations = path, branch.cancelling()
        try:
            return await running
        finally:
            del self._unwatched[branch]
            # A framework may turn a cancellation into a result or an error, and neither must reach the journal.
            if self._stopped or branch.cancelling() > cancellations:
                for task in tasks:
                    task.cancel()
                raise asyncio.CancelledError

    async def admit(self, key: str) -> None:
        """Delays an effect while the gateway decides on parking, and raises `Released` once the attempt has stopped.

        While the worker shuts down, only effects inside a step are admitted, so that the step ends and is not run
        again.
        """
        await self.hold(self._open)
        if self._draining and not self._pins and not any(path and key.startswith(path) for path in self._scopes):
            await self.hold(asyncio.Event())
        if self._stopped:
            raise Released

    def scope_of(self, branch: asyncio.Task[Any]) -> str | None:
        """Returns the path of the innermost scope that contains a branch. Any thread may call this."""
        return max((path for path, tasks in self._scopes.copy().items() if branch in tasks), key=len, default=None)

    @contextmanager
    def scope(self, path: str) -> Iterator[None]:
        """Tracks the branches of one step, or of the task's top level.

        An asyncio task that outlives the scope, such as a library's keep-alive, no longer counts as a branch.
        """
        self._scopes[path] = tasks = {_current()}
        try:
            with branches.within(path, tasks):
                yield
        finally:
            del self._scopes[path]

    @contextmanager
    def pinned(self) -> Iterator[None]:
        """Keeps the task from being parked, during work that a replay would break."""
        self._pins += 1
        try:
            yield
        finally:
            self._pins -= 1

    @contextmanager
    def effect(self, key: str, *, external: bool = False) -> Iterator[OnWaiting]:
        """Marks the current branch as inside an effect, and yields a function to call if that becomes a wait.

        `external` means that the wait is for something other than a child task, such as a person, an event or a timer.
        """
        branch = _current()

        def wait(notice: Waiting | Answered) -> None:
            if isinstance(notice, Waiting) and not notice.is_durable:
                self._at_models.add(branch)
                self._on_change()
            elif branch not in self._waiting:
                self._waiting[branch] = (key, external)
                self._changed.set()
                self._on_change()

        self._open_effects[branch] = self._open_effects.get(branch, 0) + 1
        try:
            yield wait
        finally:
            if self._waiting:
                self._changed.set()
            self._waiting.pop(branch, None)
            self._at_models.discard(branch)
            self._open_effects[branch] -= 1
            if not self._open_effects[branch]:
                del self._open_effects[branch]

    def _is_idle(
        self, future: asyncio.Future[Any] | None, waits_for_tasks: Callable[[asyncio.Task[Any]], bool]
    ) -> bool:
        """Returns whether a branch is idle, by following what it awaits.

        An unrecognised wait counts as work, which only delays parking.
        """
        if future is None:
            return False
        if future.done() or future in self._waiting or future in self._held:
            return True
        if isinstance(future, asyncio.Task):
            if path := self._unwatched.get(future):
                waits = [*self._held.values(), *(key for key, _ in self._waiting.values())]
                return any(each.startswith(path) for each in waits)
            awaited = asyncio_internals.awaited_future(future)
            if awaited is None or awaited.done():
                return False
            return waits_for_tasks(future) or self._is_idle(awaited, waits_for_tasks)
        gathered = asyncio_internals.gathered_futures(future)
        return bool(gathered) and all(self._is_idle(each, waits_for_tasks) for each in gathered)

    def _branches(self) -> branches.Tasks:
        return set(self._open_effects).union(*self._scopes.values())

    def _can_park(self) -> bool:
        waits_for_tasks = asyncio_internals.waits_for_other_tasks
        return not self._pins and all(self._is_idle(each, waits_for_tasks) for each in self._branches())

    def is_quiet(self) -> bool:
        """Returns whether no branch appears to be working. This is a weaker test than the one for parking."""
        # A wait on an event or a queue may be a network library's. It stops the run's clock, but parks nothing.
        waits_for_tasks = asyncio_internals.may_wait_for_other_tasks
        return bool(self._scopes) and all(self._is_idle(each, waits_for_tasks) for each in self._branches())

    async def _changes_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changed.wait()
        return self._changed.is_set()

    async def until_parked(self, park: _Report, idle: _Report) -> None:
        """Watches the branches, and returns once `park` has succeeded.

        If the task only waits but is not parked, this reports the keys of its waits through `idle`.
        """
        reported: list[str] = []
        has_stayed, idle_seconds = False, 0.0
        while True:
            self._changed.clear()
            # A task in an external wait is parked sooner, because parking is what stops the run's clock.
            external = any(external for _, external in self._waiting.values())
            seconds = _EXTERNAL_WAIT_SECONDS if external or reported else limits.PARK_SECONDS
            # Waits that are too short for parking add up, in a task that gets several events a second.
            is_idle = external and not reported and len(self._waiting) <= limits.FEW_WAITS and self._can_park()
            begun = time.monotonic()
            has_changed = await self._changes_within(seconds)
            idle_seconds += min(time.monotonic() - begun, seconds) if is_idle else 0
            if has_changed:
                has_stayed = False
                if reported or idle_seconds >= _EXTERNAL_WAIT_SECONDS:
                    await idle(reported := [], idle_seconds)
                    idle_seconds = 0
                continue
            keys = [key for key, _ in self._waiting.values()]
            # Each replay after parking would restart an `asyncio.timeout`, so the timeout would never expire.
            is_timed = any(map(asyncio_internals.is_inside_timeout, self._branches()))
            if not (keys and self._open.is_set() and self._can_park() and not is_timed):
                if (waited := keys if keys and self.is_quiet() else []) != reported:
                    reported = waited if await idle(waited, idle_seconds) else []
            elif len(keys) > limits.FEW_WAITS and not has_stayed:
                # A replay takes longer the more branches there are, and their next answer is likely to come soon.
                reported = keys if keys == reported or await idle(keys, idle_seconds) else []
                has_stayed = not await self._changes_within(len(keys) * limits.STAY_SECONDS)
                if reported and not has_stayed:
                    await idle(reported := [], 0)
            else:
                self._open.clear()
                if await park(keys, idle_seconds):
                    return
                self._open.set()
            idle_seconds = 0

    async def wait_until_idle(self) -> None:
        """Waits until the steps and effects that have started are finished, so that the worker can shut down.

        Code outside any step gets only a limited time, because every replay repeats it anyway.
        """
        self._draining, deadline = True, time.monotonic() + _DRAIN_OUTSIDE_STEPS_SECONDS
        while not self._can_park():
            only_waits = self._open_effects.keys() <= self._waiting.keys() and not any(self._scopes)
            if time.monotonic() > deadline and (only_waits or (self._waiting and self.is_quiet())):
                return
            await asyncio.sleep(0.02)

    def stop(self) -> branches.Tasks:
        """Cancels all the branches, and returns them."""
        self._stopped = True
        self._open.set()
        for branch in (canceled := self._branches()):
            branch.cancel()
        return canceled


def _current() -> asyncio.Task[Any]:
    task = asyncio.current_task()
    assert task is not None
    return task
