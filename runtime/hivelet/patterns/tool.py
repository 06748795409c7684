"""Implements the tool pattern, in which one function is a whole agent."""

from collections.abc import Callable
from typing import Any

from hivelet.sdk.agent import Agent


class Tool(Agent):
    """Turns one stateless function into a whole agent.

        @Tool
        def agent(miles: float) -> float:
            return miles * 1.609344

    The function's annotations validate each request, and are the schema that callers, models and MCP clients see.
    """

    def __init__(self, fn: Callable[..., Any], /) -> None:
        super().__init__()
        self.task(fn)
        self._fn = fn

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Calls the function directly, without Hivelet."""
        return self._fn(*args, **kwargs)
