"""Defines the messages in which the console gets a person's conversations. Times are in seconds since 1970."""

from typing import Annotated

from pydantic import Field

from hivelet.protocol.api import DecidedQuestion
from hivelet.protocol.base import Record
from hivelet.protocol.history import RunState
from hivelet.protocol.journal import Failure
from hivelet.resources.kinds.run import Usage


class ChatRow(Record):
    agent: str
    id: str
    title: str
    updated: float


class ChatPage(Record):
    chats: list[ChatRow]
    next: int | None


class ChatQuestion(Record):
    text: str
    answer: str


class ChatTurn(Record):
    number: int
    run: str | None = None
    """The turn's run. An earlier release did not record it."""
    state: RunState
    request: str | None
    """What the person wrote, or None if a rule or an approver did not let it through."""
    reply: str | None
    error: Failure | None
    asked: list[ChatQuestion]
    decided: list[DecidedQuestion] = []
    inputs: dict[str, int] = {}
    outputs: dict[str, int] = {}
    """The size of each file, by its path."""
    seconds: float | None = None
    usage: Usage = Usage()
    unconfirmed: Usage = Usage()
    tool_calls: int = 0
    retry_of: str | None = None


class ChatDetail(Record):
    turns: list[ChatTurn]
    """The newest turns, oldest first. If the first one's number is above 0, there are earlier ones."""


class MarkdownRequest(Record):
    texts: Annotated[list[str], Field(max_length=1_000)]
