"""How tools, and the things that an agent can do, are described."""

from typing import Any

from hivelet.protocol.base import Record


class Signature(Record):
    name: str
    description: str
    parameters: dict[str, Any]


TEXT_REQUEST = {
    "type": "object",
    "properties": {"text": {"type": "string", "description": "The request, with all that it needs to know."}},
    "required": ["text"],
}


class Registration(Record):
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
