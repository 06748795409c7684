"""Shares the event loop's time between namespaces.

Here, a *step* is what a coroutine does between two waits, and a *share* is the account of one namespace. `paced` times
each step, and charges it to a share. A share that has used the loop for a while is paused, and its coroutines then
continue one at a time, the oldest first. So one namespace delays another by about one step, however many requests it
has open. A long step must still be split with `yield_if_slow`.
"""

import asyncio
import heapq
import itertools
import types
from collections.abc import AsyncIterator, Awaitable, Generator
from contextvars import ContextVar
from dataclasses import dataclass
from time import perf_counter
from typing import Any, ClassVar, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")

_SLICE_SECONDS = 0.02
"""How long a share may use the loop before it is paused."""
_STEP_SECONDS = 0.005
_LONGEST_PAUSE_SECONDS = 0.5
_NEIGHBOUR_SECONDS = 1
_ORDER = itertools.count()


class _Share:
    known: ClassVar[WeakValueDictionary[tuple[int, str], "_Share"]] = WeakValueDictionary()
    last_step: ClassVar[float] = 0
    """The time at which the latest step of any share ended."""
    last_name: ClassVar[str] = ""
    last_change: ClassVar[float] = 0
    """The time at which the latest step ended that belonged to a different share than `last_step` does."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._used = self._ended = 0.0
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []
        self._paused = self._releasing = False
        self._holds = 0

    @classmethod
    def named(cls, name: str) -> "_Share":
        key = (id(asyncio.get_running_loop()), name)
        return cls.known.get(key) or cls.known.setdefault(key, cls(name))

    @property
    def must_wait(self) -> bool:
        return self._paused or self._releasing or self._holds > 0

    def charge(self, began: float) -> None:
        """Charges the time since `began` to this share, and pauses the share if it has used up its slice."""
        now = perf_counter()
        self._used = max(self._used - max(began - self._ended, 0), 0) + now - began
        if _Share.last_name != self.name:
            _Share.last_name, _Share.last_change = self.name, _Share.last_step
        self._ended = _Share.last_step = now
        if self._used > _SLICE_SECONDS and not self._paused:
            self._paused, owed = True, min(self._used, _LONGEST_PAUSE_SECONDS)
            # Another share's request should be delayed by at most one long step, even if it is waiting for Redis.
            crowded = now - began > _SLICE_SECONDS and now - _Share.last_change < _NEIGHBOUR_SECONDS
            asyncio.get_running_loop().call_later(owed if crowded else owed / 10, self._resume, now, owed)

    def _resume(self, since: float, owed: float) -> None:
        """Ends the pause, or extends it while other shares have work.

        A pause lasts at least a tenth of the time used, and at most about twice that time.
        """
        now = perf_counter()
        if _Share.last_step > max(since, now - owed / 3) and now < since + 2 * owed:
            asyncio.get_running_loop().call_later(owed / 10, self._resume, since, owed)
            return
        self._paused, self._used = False, 0
        if not self._releasing:
            self._release()

    def _release(self) -> None:
        self._releasing = False
        while self._waiting and not self.must_wait:
            if not (turn := heapq.heappop(self._waiting)[2]).done():
                turn.set_result(None)
                self._releasing = True
                # This runs after the step that was just woken, which may have begun another pause.
                turn.get_loop().call_soon(self._release)

    def hold(self, until: asyncio.Future[Any]) -> None:
        """Runs no step of this share until a future is done, and then charges the wait as one step."""
        began = perf_counter()

        def end(_: object) -> None:
            self._holds -= 1
            self.charge(began)
            if not self._releasing:
                self._release()

        self._holds += 1
        until.add_done_callback(end)

    def turn(self, age: int) -> asyncio.Future[None]:
        turn = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (age, next(_ORDER), turn))
        return turn


@dataclass
class _PacedCoroutine:
    share: _Share | None
    age: int
    began: float | None = None
    """The time at which the running step began, or None between steps."""


_WORK: ContextVar[_PacedCoroutine | None] = ContextVar("work", default=None)


@types.coroutine
def _steps(steps: Generator[Any, Any, T], work: _PacedCoroutine) -> Generator[Any, Any, T]:
    thrown: BaseException | None = None
    while True:
        # A cancellation waits for its turn too, because a link that closes causes thousands of them at once.
        if not isinstance(thrown, GeneratorExit) and work.share and work.share.must_wait:
            try:
                yield from work.share.turn(work.age)
            except BaseException as error:
                thrown = error
        work.began = began = perf_counter()
        try:
            awaited = steps.send(None) if thrown is None else steps.throw(thrown)
        except StopIteration as stop:
            result: T = stop.value
            return result
        finally:
            work.began, closing, thrown = None, isinstance(thrown, GeneratorExit), None
            if work.share and not closing:
                work.share.charge(began)
        try:
            yield awaited
        except BaseException as error:
            thrown = error


async def paced(awaitable: Awaitable[T], share: str | None = None) -> T:
    """Awaits something, and charges its steps to `share`, which is usually a namespace.

    A new asyncio task is not paced automatically, because it may serve every namespace. Without `share`, this uses the
    share of the work that started the current task.
    """
    outer = _WORK.get()
    if outer and outer.began is not None:
        return await awaitable
    work = _PacedCoroutine(outer.share, outer.age) if outer and not share else _PacedCoroutine(None, next(_ORDER))
    if share:
        work.share = _Share.named(share)
    _WORK.set(work)
    try:
        return await _steps(awaitable.__await__(), work)
    finally:
        _WORK.set(outer)


async def paced_each(items: AsyncIterator[T]) -> AsyncIterator[T]:
    """Paces each step of a generator that a library reads in a task of its own."""
    while True:
        try:
            yield await paced(anext(items))
        except StopAsyncIteration:
            return


async def as_one_step(awaitable: Awaitable[T]) -> T:
    """Awaits work elsewhere that delays every share, such as a large Redis command, and charges it as one step."""
    work = _WORK.get()
    if not (work and work.share):
        return await awaitable
    work.share.hold(running := asyncio.ensure_future(awaitable))
    return await running


def charge_wait(began: float) -> None:
    """Charges a finished wait as one step, for when its cost is known only at its end.

    `began` is a value of `perf_counter`.
    """
    if (work := _WORK.get()) and work.share:
        work.share.charge(began)


def current_share() -> str:
    """Returns the name of the current work's share, or of the share whose work started this task."""
    work = _WORK.get()
    return work.share.name if work and work.share else ""


async def charge_to(share: str) -> None:
    """Assigns the current work to a share, once its namespace is known."""
    if work := _WORK.get():
        work.share = _Share.named(share)
        if work.share.must_wait:
            await asyncio.sleep(0)


async def yield_if_slow() -> None:
    """Lets other coroutines run if the current step has been long. Call it between passes over a large value."""
    work = _WORK.get()
    if work and work.began is not None and perf_counter() - work.began > _STEP_SECONDS:
        await asyncio.sleep(0)
