"""Defines the memory settings of a manifest."""

from pydantic import Field

from hivelet import limits
from hivelet.resources.base import Model, Name


class MemorySpec(Model):
    space: Name | None = Field(
        None,
        description="The name of a shared memory space. Agents that name the same space share their memories. By "
        "default, nothing is shared.",
    )
    fact_seconds: int | None = Field(
        None,
        ge=1,
        le=limits.WAIT_SECONDS,
        description="How long a fact is kept, in seconds. By default, facts do not expire.",
    )


class AgentMemorySpec(MemorySpec):
    episodes: bool = Field(False, description="Whether each request and its outcome are remembered as an episode.")
    episode_seconds: int = Field(
        7 * 86_400, ge=1, le=limits.WAIT_SECONDS, description="How long an episode is kept, in seconds."
    )
    recall_tokens: int = Field(
        0,
        ge=0,
        le=100_000,
        description="How many tokens of relevant memories are added to the prompt of each request. Only an agent "
        "without `code` may set this.",
    )
