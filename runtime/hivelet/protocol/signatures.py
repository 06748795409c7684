"""Defines the descriptions of tools, and of the tasks and handlers that an agent's code provides."""

from typing import Any

from hivelet.protocol.base import Record


class Signature(Record):
    """Describes a tool, task or event handler. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: dict[str, Any]


TEXT_REQUEST = {
    "type": "object",
    "properties": {"text": {"type": "string", "description": "The request, with all that it needs to know."}},
    "required": ["text"],
}


class Registration(Record):
    """Lists what an agent's code provides. A worker sends it after it has loaded the code."""

    code_version: str
    main: dict[str, Any] | None = None
    """The schema of a request that names no task, if the code declares one."""
    has_main: bool = True
    entries: list[Signature] = []
    """The tasks and tools that a request may name."""
    handlers: list[Signature] = []
    """The event handlers. Each is named after the event type or pattern that it handles."""
    tools: list[str] = []
    """The names of the tools that the code defines or describes."""
    is_tool_loop: bool = False
    """Whether a request goes straight to a model's loop, be it Hivelet's or a framework's."""

    @property
    def topics(self) -> list[str]:
        return [handler.name for handler in self.handlers]
