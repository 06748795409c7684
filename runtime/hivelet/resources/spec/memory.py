"""What a manifest says of memory."""

from pydantic import Field

from hivelet import limits
from hivelet.resources.base import Model, Name


class MemorySpec(Model):
    space: Name | None = Field(None, description="Those that name one space share their memories. By default none do.")
    fact_seconds: int | None = Field(
        None, ge=1, le=limits.WAIT_SECONDS, description="How long a fact is kept. The default is for good."
    )


class AgentMemorySpec(MemorySpec):
    episodes: bool = Field(False, description="Whether each request, and what came of it, is noted.")
    episode_seconds: int = Field(7 * 86_400, ge=1, le=limits.WAIT_SECONDS, description="How long an episode is kept.")
    recall_tokens: int = Field(
        0, ge=0, le=100_000, description="With no `code`: how much of what fits a request is put in the prompt."
    )
