"""Defines the facts and episodes that a memory search returns."""

from datetime import datetime
from typing import Any, Literal

from hivelet.protocol.base import Record

MemoryKind = Literal["fact", "episode"]


class MemoryRecord(Record):
    """Holds a fact, a chunk of a document, or an episode."""

    id: str
    kind: MemoryKind
    text: str
    who: str
    """For an episode, who said or did it. For a fact, the agent that stored it."""
    time: datetime
    expires: datetime | None = None
    metadata: dict[str, Any] = {}
    shared: bool = False
    tainted: bool = False
    score: float = 0
