"""Implements the worker pattern, for a task that hands work to other agents."""

import asyncio
from collections.abc import Iterable
from typing import Any

from hivelet.errors import HiveletError, Reason
from hivelet.resources.spec.graph import all_or_nothing
from hivelet.sdk.context import Context


class Worker(Context):
    """A context with two more methods for calling other agents. To get it, annotate a task's `ctx` with `Worker`.

    The task keeps its state in ordinary variables.
    """

    async def sequence(self, agents: Iterable[str], input: Any = None) -> Any:
        """Calls the agents one after another, and returns the last agent's result.

        The first agent receives `input`, and each later agent receives the result of the one before. Text or a dict is
        passed as it is, and any other result is passed under the key `data`.
        """
        result = input
        for agent in agents:
            result = await self.call(agent, input)
            input = result if isinstance(result, str | dict) else {"data": result}
        return result

    async def parallel(self, calls: Iterable[tuple[str, Any]], *, limit: int = 32) -> list[Any]:
        """Runs pairs of an agent and its input, up to `limit` at a time, and returns the results in order.

        If a call fails, its `TaskFailed` is raised and no further call starts.
        """
        if limit < 1:
            raise HiveletError(Reason.INVALID_INPUT, "`limit` must be at least 1.")
        slots = asyncio.Semaphore(limit)

        async def call(agent: str, input: Any) -> Any:
            await slots.acquire()
            result = await self.call(agent, input)
            slots.release()
            return result

        return await all_or_nothing([asyncio.create_task(call(*pair)) for pair in calls])
