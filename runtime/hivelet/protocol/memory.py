"""The facts and episodes that a memory search returns."""

from datetime import datetime
from typing import Any, Literal

from hivelet.protocol.base import Record

MemoryKind = Literal["fact", "episode"]


class MemoryRecord(Record):
    """A fact, a chunk of a document, or an episode."""

    id: str
    kind: MemoryKind
    text: str
    who: str
    """Who said or did it, or the agent that stored the fact."""
    time: datetime
    expires: datetime | None = None
    metadata: dict[str, Any] = {}
    shared: bool = False
    tainted: bool = False
    score: float = 0
