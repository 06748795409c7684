"""Defines the facts and episodes that a memory search returns."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from hivelet.protocol.base import Record

MemoryKind = Literal["fact", "episode"]
MEMORY_PARTS = 100
"""The number of parts that a long document may be stored in. Each part has at most `limits.MEMORY_BYTES`."""
PART_PAGES = 2_000


class PageStart(Record):
    """Marks where a page, a slide or a sheet begins in a memory's text."""

    offset: int = Field(ge=0)
    page: int | None = Field(None, ge=1, le=1_000_000)
    sheet: str | None = Field(None, max_length=256)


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
