"""Journal keys. A key is a branch's path and a position in it, so it does not depend on timing."""

import asyncio
import contextvars
import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary, ref

from hivelet.sdk.runtime.threads import Pool

Tasks = set[asyncio.Task[Any]]
_TIMEOUTS: WeakKeyDictionary[asyncio.Task[Any], list[ref[asyncio.TimerHandle]]] = WeakKeyDictionary()


class Branch:
    def __init__(self, path: str, tasks: Tasks) -> None:
        self._path = path
        self._effects = 0
        self._forks = itertools.count()
        self.tasks = tasks
        """The live asyncio tasks of its step, or of the task's top level."""

    @property
    def coming_key(self) -> str:
        return f"{self._path}{self._effects}"

    def next_key(self) -> str:
        key, self._effects = self.coming_key, self._effects + 1
        return key

    def fork(self) -> "Branch":
        return Branch(f"{self._path}t{next(self._forks)}.", self.tasks)


CURRENT: contextvars.ContextVar[Branch] = contextvars.ContextVar("hivelet_branch")


@contextmanager
def within(path: str, tasks: Tasks) -> Iterator[None]:
    outer = CURRENT.set(Branch(path, tasks))
    try:
        yield
    finally:
        CURRENT.reset(outer)


def _running_timeouts(task: asyncio.Task[Any]) -> list[asyncio.TimerHandle]:
    return [timer for each in _TIMEOUTS.get(task, ()) if (timer := each()) and not timer.cancelled()]


def is_timed(task: asyncio.Task[Any]) -> bool:
    """Whether the task is inside an `asyncio.timeout`."""
    return bool(_running_timeouts(task))


def prepare_loop() -> None:
    loop = asyncio.get_running_loop()
    loop.set_task_factory(_task_factory)
    call_at = loop.call_at

    def noting_timeouts(
        when: float, callback: Callable[..., object], *args: Any, **options: Any
    ) -> asyncio.TimerHandle:
        timer = call_at(when, callback, *args, **options)
        if isinstance(getattr(callback, "__self__", None), asyncio.Timeout) and (task := asyncio.current_task()):
            _TIMEOUTS[task] = [*map(ref, _running_timeouts(task)), ref(timer)]
        return timer

    vars(loop)["call_at"] = noting_timeouts
    loop.set_default_executor(Pool())


def _task_factory(
    loop: asyncio.AbstractEventLoop, coroutine: Any, context: contextvars.Context | None = None, **options: Any
) -> asyncio.Task[Any]:
    """Gives each asyncio task a branch of its own, named by its order of creation in its parent."""
    if parent := (CURRENT.get(None) if context is None else context.get(CURRENT)):
        context = contextvars.copy_context() if context is None else context.copy()
        context.run(CURRENT.set, parent.fork())
    task = asyncio.Task(coroutine, loop=loop, context=context, **options)
    if parent:
        parent.tasks.add(task)
        task.add_done_callback(parent.tasks.discard)
    return task
