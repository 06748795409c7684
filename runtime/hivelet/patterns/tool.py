"""The tool pattern."""

from collections.abc import Callable
from typing import Any

from hivelet.sdk.agent import Agent


class Tool(Agent):
    """A stateless function as a whole agent. Callers, models and MCP clients get its schema from its types."""

    def __init__(self, fn: Callable[..., Any], /) -> None:
        super().__init__()
        self.task(fn)
        self._fn = fn

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._fn(*args, **kwargs)
