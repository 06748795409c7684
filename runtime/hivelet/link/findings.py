"""What memory and discovery find."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from hivelet.link.chat import Signature
from hivelet.link.records import Record
from hivelet.resources.agent import Skill
from hivelet.resources.topics import Topic

Kind = Literal["fact", "episode"]


class Remembered(Record):
    """A fact, a chunk of a document, or an episode."""

    id: str
    kind: Kind
    text: str
    who: str
    """Who said or did it, or the agent that stored the fact."""
    time: datetime
    expires: datetime | None = None
    metadata: dict[str, Any] = {}
    shared: bool = False
    tainted: bool = False
    score: float = 0


class Wanted(Record):
    query: str = ""
    skill: str | None = None
    event: Topic | None = None
    limit: int = Field(10, ge=1, le=1_000)


class AgentListing(Record):
    name: str
    kind: Literal["Agent", "Swarm"]
    description: str
    skills: list[Skill]
    input: dict[str, Any] | None
    """The JSON Schema of a request that names no task. None where it takes no such request."""
    tasks: list[Signature]
    """Its named tasks and its own tools."""
    consumes: list[str]
    publishes: list[str]
    score: float = 0


class EventListing(Record):
    type: str
    description: str
    data: dict[str, Any]
    """The JSON Schema of its data."""
    score: float = 0


class Matched(Record):
    skills: dict[str, list[str]]
    """What each member can do."""
    scores: list[tuple[str, float]] = []
    """The two best members, by their examples."""
    sure: bool = False
    failed: bool = False
    """Whether there were examples, and the embedder failed."""
