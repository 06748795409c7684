"""Journal keys. A key is a branch's path and a position in it, so it does not depend on timing."""

import asyncio
import contextvars
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Branch:
    def __init__(self, path: str) -> None:
        self._path = path
        self._effects = itertools.count()
        self._forks = itertools.count()

    def next_key(self) -> str:
        return f"{self._path}{next(self._effects)}"

    def fork(self) -> "Branch":
        return Branch(f"{self._path}t{next(self._forks)}.")


CURRENT: contextvars.ContextVar[Branch] = contextvars.ContextVar("hivelet_branch")


@contextmanager
def within(path: str) -> Iterator[None]:
    outer = CURRENT.set(Branch(path))
    try:
        yield
    finally:
        CURRENT.reset(outer)


def task_factory(
    loop: asyncio.AbstractEventLoop, coroutine: Any, context: contextvars.Context | None = None, **options: Any
) -> asyncio.Task[Any]:
    """Gives each asyncio task a branch of its own, named by its order of creation in its parent."""
    if parent := (CURRENT.get(None) if context is None else context.get(CURRENT)):
        context = contextvars.copy_context() if context is None else context.copy()
        context.run(CURRENT.set, parent.fork())
    return asyncio.Task(coroutine, loop=loop, context=context, **options)
