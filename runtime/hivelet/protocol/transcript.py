"""The one message type of sessions, threads and the model loop.

A message holds only what is listed here. A URL in it would be fetched by the gateway, and a provider's own tools
would act and cost outside every grant and budget. A new kind of content is a new member of `Part`.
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
    """What a model thought, in the form in which its provider wants it back."""

    type: Literal["reasoning"] = "reasoning"
    form: Literal["plain", "signed", "redacted", "item"] = "plain"
    """Plain text, a thinking block with a signature, a redacted block, or an item of OpenAI's Responses API."""
    text: str = ""
    opaque: str = ""
    """The signature, or the encrypted content."""
    id: str = ""


class ToolCall(Record):
    type: Literal["tool_call"] = "tool_call"
    id: str
    name: str
    arguments: str
    """As the model wrote them, so they may not be JSON."""
    signature: str = ""
    """Gemini signs its thoughts on the call that they led to."""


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
    """The model that wrote it, which alone gets its reasoning back."""
    agent: str = Field("", exclude_if=lambda agent: not agent)
    """In a stored conversation, the agent whose model wrote or received it."""

    @classmethod
    def of(cls, role: MessageRole, text: str) -> Self:
        return cls(role=role, parts=[Text(text=text)])

    @classmethod
    def result(cls, id: str, text: str) -> Self:
        return cls(role="tool", parts=[ToolResult(id=id, text=text)])

    @classmethod
    def from_chat(cls, message: Mapping[str, Json]) -> Self:
        """Reads a message in OpenAI's chat format, in which callers bring a history and format 1 stored one."""
        if message["role"] == "tool":
            return cls.result(message["tool_call_id"], message["content"] or "")
        text = [Text(text=message["content"])] if message.get("content") else []
        calls = [ToolCall(id=call["id"], **call["function"]) for call in message.get("tool_calls") or []]
        return cls(role=message["role"], parts=[*text, *calls])

    def to_chat(self) -> dict[str, Json]:
        """Gives the message in OpenAI's chat format, without its reasoning."""
        message: dict[str, Json] = {"role": self.role, "content": self.text}
        if self.calls:
            message["content"] = self.text or None
            message["tool_calls"] = [
                {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
                for call in self.calls
            ]
        if self.answers is not None:
            message["tool_call_id"] = self.answers
        return message

    @property
    def text(self) -> str:
        """Its text, or the text of the tool result that it holds."""
        return "\n\n".join(part.text for part in self.parts if isinstance(part, Text | ToolResult))

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]

    @property
    def reasoning(self) -> list[Reasoning]:
        return [part for part in self.parts if isinstance(part, Reasoning)]

    @property
    def answers(self) -> str | None:
        """The id of the call whose result it holds."""
        return next((part.id for part in self.parts if isinstance(part, ToolResult)), None)

    def with_parts(self, parts: list[Part]) -> Self:
        return type(self)(role=self.role, parts=parts, model=self.model, agent=self.agent)

    def with_text(self, text: str) -> Self:
        """Gives the same message with other text, or with another result."""
        if self.answers is not None:
            return self.with_parts([ToolResult(id=self.answers, text=text)])
        return self.with_parts([*self.reasoning, Text(text=text), *self.calls])

    @cached_property
    def digest(self) -> str:
        """The name by which a model call refers to a message that was sent before. `model_copy` would keep it."""
        return digest_of(self.model_dump_json().encode())[:32]


class History(Record):
    """Stands in a model call for the first turns of a thread, or of the run's conversation."""

    thread: str | None = None
    turns: int = Field(ge=0, le=10**9)


class ModelReply(Record):
    """What the journal holds for a model call."""

    message: Message
    cut: bool = False
    """Whether the reply ended at `max_tokens`."""
    model: str = ""
    """The name of the profile that answered."""
    seconds: float = 0
    accepted: bool = Field(False, exclude=True)
    """Whether format 1 stored it. That took a cut reply as it was, and a replay must go the same way."""

    @classmethod
    def stored(cls, value: Mapping[str, Json]) -> Self:
        if "message" in value:
            return cls.model_validate(value)
        text = [Text(text=value["text"])] if value["text"] else []
        message = Message(role="assistant", parts=[*text, *(ToolCall(**call) for call in value["calls"])])
        return cls(message=message, cut=value["cut"], model=value["model"], seconds=value["seconds"], accepted=True)
