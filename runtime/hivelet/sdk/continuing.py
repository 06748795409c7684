"""Lets a task's or a handler's function start again with a new input and a fresh journal."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NoReturn

from hivelet.base.values import Json
from hivelet.errors import HiveletError, Reason
from hivelet.sdk.runtime import branches
from hivelet.sdk.runtime.attempt import Attempt

_NAME = "input"


@dataclass(eq=False)
class _ContinueAsNew(BaseException):
    """Unwinds the function. It is not an `Exception`, so that the code's own error handling lets it pass."""

    input: dict[str, Json]


def continue_as_new(attempt: Attempt, input: dict[str, Json]) -> NoReturn:
    if branches.CURRENT.get() is not attempt.continuable:
        raise HiveletError(
            Reason.INVALID_CODE,
            "Only an `async def` task or event handler itself can continue as new, and not a step, a tool or an "
            "asyncio task within it. Return the new input from there, and call `ctx.continue_as_new` with it.",
        )
    raise _ContinueAsNew(input)


async def run_continuable(attempt: Attempt, run: Callable[[], Awaitable[Json]]) -> Json:
    """Calls `run`, and calls it again with another `attempt.task_input` each time that it continues as new."""
    original, attempt.continuable = attempt.task_input, (branch := branches.CURRENT.get())
    input = await attempt.journal.restore(_NAME)
    try:
        while True:
            if input is not None:
                attempt.task_input = original.model_copy(update={"input": input})
            try:
                return await run()
            except _ContinueAsNew as raised:
                input = raised.input
            except BaseExceptionGroup as group:
                # An `asyncio.TaskGroup` wraps what its block raises.
                if not isinstance(only := group.exceptions[0], _ContinueAsNew) or len(group.exceptions) > 1:
                    raise
                input = only.input
            # No replay will start these asyncio tasks again, so they must not outlive the function.
            if others := branch.tasks - {asyncio.current_task()}:
                for task in others:
                    task.cancel()
                await asyncio.wait(others)
            await attempt.journal.checkpoint(_NAME, input)
    finally:
        attempt.task_input = original
