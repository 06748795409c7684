"""Runs several effects at the same time, under the journal keys that they would have one after another."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from hivelet.sdk.runtime import branches

T = TypeVar("T")


async def together(calls: Sequence[Callable[[], Awaitable[T]]]) -> list[T]:
    """Awaits the calls at the same time. Each may request one effect, and must do so before it first waits.

    They share the current branch, and take its keys in their own order. So a journal does not show which calls ran
    together, and it replays whether or not they still do.
    """
    if len(calls) == 1:
        return [await calls[0]()]
    branch = branches.CURRENT.get()

    async def run(call: Callable[[], Awaitable[T]]) -> T:
        branches.CURRENT.set(branch)
        return await call()

    # The tasks are created in a branch of their own, so that they do not shift the numbers of the code's own tasks.
    with branches.within("", branch.tasks):
        tasks = [asyncio.create_task(run(call)) for call in calls]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
