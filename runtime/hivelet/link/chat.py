"""The part of OpenAI's chat format that a worker may send: text, and functions that it runs itself.

All else is dropped or refused. A URL in a message would be fetched by the gateway, and a provider's own tools
would act and cost outside every grant and budget.
"""

from typing import Any, Literal

from hivelet.link.records import Record


class Invocation(Record):
    name: str
    arguments: str


class ToolCall(Record):
    id: str
    type: Literal["function"]
    function: Invocation


class Message(Record):
    role: Literal["system", "user", "assistant", "tool"]
    content: str | None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None


class Signature(Record):
    name: str
    description: str
    parameters: dict[str, Any]


TEXT_REQUEST = {
    "type": "object",
    "properties": {"text": {"type": "string", "description": "The request, with all that it needs to know."}},
    "required": ["text"],
}


class Abilities(Record):
    """What an agent's code turned out to have, once it was loaded."""

    code_version: str
    main: dict[str, Any] | None = None
    """The schema of a request that names no task, where the code declares one."""
    has_main: bool = True
    entries: list[Signature] = []
    """The tasks and tools that a request may name."""
    handlers: list[Signature] = []
    """Each under the type of event, or the pattern, that it takes."""

    @property
    def topics(self) -> list[str]:
        return [handler.name for handler in self.handlers]


class Function(Record):
    type: Literal["function"]
    function: Signature
