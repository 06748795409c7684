"""Defines the one message type that sessions, threads and the model loop share.

A message can hold only the parts that are listed here. It has no URLs, because the gateway would have to fetch them. It
has no provider-side tools, because they would act and cost money outside every grant and budget. To add a kind of
content, add a member to `Part`.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field

from hivelet.base.values import Json
from hivelet.protocol.base import Record
from hivelet.protocol.files import digest_of

MessageRole = Literal["system", "user", "assistant", "tool"]


class Text(Record):
    type: Literal["text"] = "text"
    text: str


class Reasoning(Record):
    """Holds a model's reasoning, in the form in which its provider wants it sent back."""

    type: Literal["reasoning"] = "reasoning"
    form: Literal["plain", "signed", "redacted", "item"] = "plain"
    """The provider's format: plain text, a signed thinking block, a redacted block, or an OpenAI Responses item."""
    text: str = ""
    opaque: str = ""
    """The signature, or the encrypted content."""
    id: str = ""


class ToolCall(Record):
    type: Literal["tool_call"] = "tool_call"
    id: str
    name: str
    arguments: str
    """The arguments exactly as the model wrote them, which may not be valid JSON."""
    signature: str = ""
    """The thought signature, which Gemini attaches to the call that its reasoning led to."""


class ToolResult(Record):
    type: Literal["tool_result"] = "tool_result"
    id: str
    """The id of the call."""
    text: str


Part = Annotated[Text | Reasoning | ToolCall | ToolResult, Field(discriminator="type")]


class Message(Record):
    role: MessageRole
    parts: list[Part]
    model: str = Field("", exclude_if=lambda model: not model)
    """The model that wrote the message. Its reasoning is sent back to that model only."""
    agent: str = Field("", exclude_if=lambda agent: not agent)
    """In a stored conversation, the agent whose model wrote or received the message."""

    @classmethod
    def of(cls, role: MessageRole, text: str) -> Self:
        return cls(role=role, parts=[Text(text=text)])

    @classmethod
    def result(cls, id: str, text: str) -> Self:
        return cls(role="tool", parts=[ToolResult(id=id, text=text)])

    @classmethod
    def from_chat(cls, message: Mapping[str, Json]) -> Self:
        """Reads a message in OpenAI's chat format, which callers use for a history and storage format 1 also used."""
        if message["role"] == "tool":
            return cls.result(message["tool_call_id"], message["content"] or "")
        text = [Text(text=message["content"])] if message.get("content") else []
        calls = [ToolCall(id=call["id"], **call["function"]) for call in message.get("tool_calls") or []]
        return cls(role=message["role"], parts=[*text, *calls])

    def to_chat(self) -> dict[str, Json]:
        """Returns the message in OpenAI's chat format, without its reasoning."""
        message: dict[str, Json] = {"role": self.role, "content": self.text}
        if self.calls:
            message["content"] = self.text or None
            message["tool_calls"] = [
                {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
                for call in self.calls
            ]
        if self.tool_call_id is not None:
            message["tool_call_id"] = self.tool_call_id
        return message

    @property
    def text(self) -> str:
        """Returns the message's text, or the text of the tool result that it holds."""
        return "\n\n".join(part.text for part in self.parts if isinstance(part, Text | ToolResult))

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]

    @property
    def reasoning(self) -> list[Reasoning]:
        return [part for part in self.parts if isinstance(part, Reasoning)]

    @property
    def tool_call_id(self) -> str | None:
        """Returns the id of the tool call whose result the message holds, if any."""
        return next((part.id for part in self.parts if isinstance(part, ToolResult)), None)

    def with_parts(self, parts: list[Part]) -> Self:
        return type(self)(role=self.role, parts=parts, model=self.model, agent=self.agent)

    def with_text(self, text: str) -> Self:
        """Returns a copy of the message with its text, or its tool result, replaced."""
        if self.tool_call_id is not None:
            return self.with_parts([ToolResult(id=self.tool_call_id, text=text)])
        return self.with_parts([*self.reasoning, Text(text=text), *self.calls])

    @cached_property
    def digest(self) -> str:
        """Returns the name by which a model call refers to a message that was sent before.

        The value is cached, and `model_copy` would copy the cache. Use `with_parts` to change a message.
        """
        return digest_of(self.model_dump_json().encode())[:32]


class History(Record):
    """Refers, in a model call, to the first `turns` stored turns of a thread or of the run's conversation."""

    thread: str | None = None
    turns: int = Field(ge=0, le=10**9)


class ModelReply(Record):
    """Holds the result of a model call, as the journal stores it."""

    message: Message
    cut: bool = False
    """Whether the reply was cut off at `max_tokens`."""
    model: str = ""
    """The name of the profile that answered."""
    seconds: float = 0
    accepted: bool = Field(False, exclude=True)
    """Whether the reply is in storage format 1. That format accepted a cut reply, so a replay must accept it too."""

    @classmethod
    def stored(cls, value: Mapping[str, Json]) -> Self:
        """Reads a journaled reply, in the current format or in storage format 1."""
        if "message" in value:
            return cls.model_validate(value)
        text = [Text(text=value["text"])] if value["text"] else []
        message = Message(role="assistant", parts=[*text, *(ToolCall(**call) for call in value["calls"])])
        return cls(message=message, cut=value["cut"], model=value["model"], seconds=value["seconds"], accepted=True)
