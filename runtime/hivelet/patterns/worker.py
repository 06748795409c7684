"""The worker pattern."""

import asyncio
from collections.abc import Iterable
from typing import Any

from hivelet.errors import HiveletError, Reason
from hivelet.resources.spec.graph import all_or_nothing
from hivelet.sdk.context import Context


class Worker(Context):
    """A context that delegates. Annotate a task's `ctx` with it. The task's variables are its state."""

    async def sequence(self, agents: Iterable[str], input: Any = None) -> Any:
        """Hands each agent the last one's result: text or a dict as it is, and anything else under `data`."""
        result = input
        for agent in agents:
            result = await self.call(agent, input)
            input = result if isinstance(result, str | dict) else {"data": result}
        return result

    async def parallel(self, calls: Iterable[tuple[str, Any]], *, limit: int = 32) -> list[Any]:
        """Runs pairs of an agent and its input, and gives the results in order. After a failure, none starts."""
        if limit < 1:
            raise HiveletError(Reason.INVALID_INPUT, "`limit` must be at least 1.")
        slots = asyncio.Semaphore(limit)

        async def call(agent: str, input: Any) -> Any:
            await slots.acquire()
            result = await self.call(agent, input)
            slots.release()
            return result

        return await all_or_nothing([asyncio.create_task(call(*pair)) for pair in calls])
