"""What a model call needs from a provider's client, and the values that pass between the two."""

from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol, Self

from hivelet.base.values import as_text
from hivelet.gateway.core.records.budgets import Amount
from hivelet.protocol.journal import Outcome
from hivelet.protocol.signatures import Signature
from hivelet.protocol.transcript import Message
from hivelet.resources.kinds.profile import ProfileSpec


@dataclass(frozen=True)
class Prompt:
    """What a model is asked."""

    messages: list[Message]
    past: int
    """How many of the messages come before the present turn."""
    tools: list[Signature]
    reply_schema: dict[str, Any] | None
    must: Literal["call", "answer"] | None
    stream: bool
    shows_schema: bool = False

    def with_schema(self, demand: str | None = None) -> Self:
        """Puts the reply's schema into the request's text, for a model that would not see it otherwise."""
        if self.reply_schema is None or self.shows_schema:
            return self
        demand = demand or ("Your final answer must be JSON" if self.tools else "Reply with JSON alone,")
        note, messages = f"{demand} in this schema: {as_text(self.reply_schema)}", list(self.messages)
        if self.past < len(messages) and (asked := messages[self.past]).role == "user":
            messages[self.past] = asked.with_text(f"{asked.text}\n\n{note}")
        return replace(self, messages=messages, shows_schema=True)


@dataclass(frozen=True)
class Adjustments:
    """How a try at a model call differs from the first, after a refusal or an empty reply."""

    max_tokens: int | None = None
    """A ceiling for the default."""
    room: int | None = None
    """The most tokens that the prompt may have."""
    without_reasoning: bool = False
    schema_in_prompt: bool = False
    empty_replies: int = 0


@dataclass(frozen=True)
class AttemptResult:
    """How one attempt at a model call went."""

    outcome: Outcome
    used: Amount | None
    """None when nobody knows."""
    transient: bool = False
    rate_limited: bool = False
    retry_after: float | None = None
    """The seconds for which the provider wants no call."""
    written: int | None = None
    """The reply's tokens."""
    seconds: float = 0
    adjusted: Adjustments | None = None
    """With these, the same model is worth another try at once."""
    draft: str = ""
    """The text that went to whoever follows the task."""


@dataclass(frozen=True)
class PreparedCall:
    """A model call that has not been made."""

    most: Amount
    seconds: float
    attempt: Callable[[Callable[[str], None] | None], Coroutine[Any, Any, AttemptResult]]
    """With a function, the reply is streamed, and that gets each piece of its text."""
    max_tokens: int = 0
    notes: Sequence[str] = ()
    """What the task's record must say of it."""


class Models(Protocol):
    async def prepare(
        self, namespace: str, name: str, profile: ProfileSpec, prompt: Prompt, adjustments: Adjustments
    ) -> PreparedCall: ...

    async def highest_price(self, profile: ProfileSpec) -> float | None:
        """Of one token."""

    async def usual_cost(self, profile: ProfileSpec, input: float, output: float) -> float | None:
        """Of a call with so many tokens, with no surcharge."""

    async def prepare_embedding(
        self, namespace: str, name: str, profile: ProfileSpec, texts: list[str]
    ) -> PreparedCall:
        """Its outcome's value has a list of numbers for each text."""
