"""Assigns journal keys. A key is a branch's path and a position in that branch, so it does not depend on timing."""

import asyncio
import contextvars
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hivelet.protocol.worker.effects import BranchPosition
from hivelet.sdk.runtime import asyncio_internals
from hivelet.sdk.runtime.threads import Pool

Tasks = set[asyncio.Task[Any]]


class Branch:
    """Numbers the effects of one step or one asyncio task."""

    def __init__(self, path: str, tasks: Tasks) -> None:
        self.path = path
        self._effects = 0
        self._forks = 0
        self.tasks = tasks
        """The live asyncio tasks of the enclosing step, or of the task's top level."""

    @property
    def coming_key(self) -> str:
        """The key that `next_key` will return next."""
        return f"{self.path}{self._effects}"

    def next_key(self) -> str:
        key, self._effects = self.coming_key, self._effects + 1
        return key

    def fork(self) -> "Branch":
        self._forks += 1
        return Branch(f"{self.path}t{self._forks - 1}.", self.tasks)

    @property
    def position(self) -> BranchPosition:
        return BranchPosition(effects=self._effects, forks=self._forks)

    def move_to(self, position: BranchPosition) -> None:
        self._effects, self._forks = position.effects, position.forks


CURRENT: contextvars.ContextVar[Branch] = contextvars.ContextVar("hivelet_branch")


@contextmanager
def within(path: str, tasks: Tasks) -> Iterator[None]:
    """Makes a new branch with this path the current one."""
    outer = CURRENT.set(Branch(path, tasks))
    try:
        yield
    finally:
        CURRENT.reset(outer)


def prepare_loop() -> None:
    """Sets up the running loop for a worker, so that it tracks new asyncio tasks, timeouts and threads."""
    loop = asyncio.get_running_loop()
    loop.set_task_factory(_task_factory)
    asyncio_internals.track_timeouts(loop)
    loop.set_default_executor(Pool())


def _task_factory(
    loop: asyncio.AbstractEventLoop, coroutine: Any, context: contextvars.Context | None = None, **options: Any
) -> asyncio.Task[Any]:
    """Creates each asyncio task with a branch of its own, numbered in order of creation within its parent."""
    if parent := (CURRENT.get(None) if context is None else context.get(CURRENT)):
        context = contextvars.copy_context() if context is None else context.copy()
        context.run(CURRENT.set, parent.fork())
    task = asyncio.Task(coroutine, loop=loop, context=context, **options)
    if parent:
        parent.tasks.add(task)
        task.add_done_callback(parent.tasks.discard)
    return task
