"""Defines the agents, events and models that discovery returns."""

from typing import Any, Literal

from pydantic import Field

from hivelet.protocol.base import Record
from hivelet.protocol.signatures import Signature
from hivelet.resources.spec.topics import Topic


class RegistryQuery(Record):
    query: str = ""
    skill: str | None = None
    event: Topic | None = None
    limit: int = Field(10, ge=1, le=1_000)


class SkillListing(Record):
    id: str
    description: str
    examples: list[str] = []
    direct: bool = False


class AgentListing(Record):
    name: str
    kind: Literal["Agent", "Swarm"]
    description: str
    skills: list[SkillListing]
    input: dict[str, Any] | None
    """The JSON Schema of a request that names no task, or None if the agent accepts no such request."""
    tasks: list[Signature]
    """The agent's named tasks and its own tools."""
    consumes: list[str]
    publishes: list[str]
    score: float = 0


class EventListing(Record):
    type: str
    description: str
    data: dict[str, Any]
    """The JSON Schema of the event's data."""
    score: float = 0


class IntentMatch(Record):
    """Holds the result of comparing a request with the examples of a swarm's members."""

    skills: dict[str, list[str]]
    """The descriptions of each member's skills."""
    scores: list[tuple[str, float]] = []
    """The two members whose examples match best, each with its score."""
    sure: bool = False
    """Whether the best member passed the embedder's thresholds for score and margin."""
    failed: bool = False
    """Whether there were examples to compare, but the embedder failed."""


class RecommendedModel(Record):
    profile: str
    score: float
    """How well the model fits the purpose."""
    source: str
    usd: float | None
    """The cost of a typical call."""
    seconds: float | None
    """The duration of a typical call."""

    def __str__(self) -> str:
        cost = [] if self.usd is None else [f"${self.usd:.3g} a call"]
        time = [] if self.seconds is None else [f"{self.seconds:.3g} s a call"]
        return f"{self.profile} ({', '.join([f'fit {self.score:.2f}', *cost, *time, f'scores: {self.source}'])})"


class RecommendedAgent(Record):
    name: str
    likeness: float
    """How similar the agent's description of itself is to the purpose."""
    profile: str | None
    score: float | None
    """How well the model named by `profile` fits the purpose."""

    def __str__(self) -> str:
        likeness = [f"likeness {self.likeness:.2f}"] if self.likeness else []
        details = ", ".join([*likeness, *([f"{self.profile} with fit {self.score:.2f}"] if self.profile else [])])
        return f"{self.name} ({details})" if details else self.name


class Recommendation(Record):
    purpose: str
    models: dict[str, RecommendedModel]
    """The models by category: `best` and, if costs and speeds are known, `value`, `fastest` and `cheapest`."""
    agents: list[RecommendedAgent]

    def __str__(self) -> str:
        lines = [f"- {title.capitalize()} model: {model}" for title, model in self.models.items()]
        lines += [f"- Agent: {agent}" for agent in self.agents]
        return "\n".join([f"For {self.purpose}:", *(lines or ["There is no model and no live agent."])])
