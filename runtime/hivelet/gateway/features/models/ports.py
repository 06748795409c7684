"""Defines what a model call needs from a provider's client, and the values that pass between the two."""

from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, Self

from hivelet.base.values import as_text
from hivelet.gateway.core.records.budgets import Amount
from hivelet.protocol.journal import Outcome
from hivelet.protocol.signatures import Signature
from hivelet.protocol.transcript import Message, Overflow, Text
from hivelet.protocol.worker.call_parameters import CallParameters
from hivelet.resources.kinds.profile import ProfileSpec

CALL_SECONDS = 300
"""How long to wait for a model's reply, unless its profile sets `timeout`."""


class PromptTooLong(Exception):
    """Signals that a prompt must be shortened, and that the worker has offered to do that."""

    def __init__(self, overflow: Overflow) -> None:
        self.overflow = overflow


@dataclass(frozen=True)
class ModelInputs:
    """Says what a model takes besides text."""

    images: bool | None
    """Whether it sees images, or None if that is unknown."""
    pdfs: bool


@dataclass(frozen=True)
class Prompt:
    """Holds the messages, tools and reply schema that are sent to a model."""

    messages: list[Message]
    past: int
    """The number of messages that come before the current turn."""
    tools: list[Signature]
    reply_schema: dict[str, Any] | None
    must: Literal["call", "answer"] | None
    """Whether the model must call a tool or must answer. None leaves that choice to the model."""
    stream: bool
    shows_schema: bool = False
    """Whether the messages already describe the form of the reply."""
    may_overflow: bool = False
    """Whether to raise `PromptTooLong` instead of shortening the messages."""
    contents: Mapping[str, bytes] = field(default_factory=dict)
    """The content of each picture and PDF in the messages, by digest."""
    pdf_texts: Sequence[str] = ()
    """The texts of those PDFs, which the guardian checks, and which bound their tokens."""
    parameters: CallParameters | None = None
    """The parameters that the agent's code set for this call."""
    is_withheld: bool = False
    """Whether the content of denied turns was left out."""

    def with_schema(self, demand: str | None = None) -> Self:
        """Puts the reply's schema into the request's text, for a model that would not see it otherwise."""
        if self.reply_schema is None or self.shows_schema:
            return self
        demand = demand or ("Your final answer must be JSON" if self.tools else "Reply with JSON alone,")
        note, messages = f"{demand} in this schema: {as_text(self.reply_schema)}", list(self.messages)
        if self.past < len(messages) and (request := messages[self.past]).role == "user":
            messages[self.past] = request.followed_by(Text(text=note))
        return replace(self, messages=messages, shows_schema=True)


@dataclass(frozen=True)
class Adjustments:
    """Describes how an attempt at a model call differs from the first, after a refusal or an empty reply."""

    max_tokens: int | None = None
    """An upper limit for the default `max_tokens`."""
    room: int | None = None
    """The most tokens that the prompt may have."""
    without_reasoning: bool = False
    schema_in_prompt: bool = False
    without_tool_choice: bool = False
    """Whether the provider refused `tool_choice`, as some do for a model that thinks. The worker checks the reply."""
    empty_replies: int = 0
    pdfs_as_text: bool = False
    is_blind: bool = False
    """Whether the model has turned out not to take pictures."""
    counts_words: bool = False
    """Whether to bound the prompt's tokens by its words, because the budget cannot cover one for each byte."""

    def narrowed(self, inputs: ModelInputs) -> ModelInputs:
        """Returns what to send to a model that is thought to take these inputs."""
        return ModelInputs(False if self.is_blind else inputs.images, inputs.pdfs and not self.pdfs_as_text)


@dataclass(frozen=True)
class AttemptResult:
    """Describes how one attempt at a model call went."""

    outcome: Outcome
    used: Amount | None
    """The tokens and money that the attempt used, or None if that is unknown."""
    transient: bool = False
    rate_limited: bool = False
    is_general: bool = False
    """Whether any other call would have failed too, as with an outage or a wrong key."""
    retry_after: float | None = None
    """The seconds that the provider asked callers to wait."""
    written: int | None = None
    """The number of output tokens."""
    seconds: float = 0
    adjusted: Adjustments | None = None
    """The adjustments with which the same model is worth another attempt at once."""


@dataclass(frozen=True)
class PreparedCall:
    """Holds a model call that is ready to be made."""

    most: Amount
    """The most that the call can use, which is reserved before the call is made."""
    seconds: float
    """The call's timeout."""
    attempt: Callable[[Callable[[str], None] | None], Coroutine[Any, Any, AttemptResult]]
    """The function that makes the call. Given a callback, it streams each piece of the reply's text to it."""
    max_tokens: int = 0
    notes: Sequence[str] = ()
    """Notes for the task's record that say what was left out of the prompt."""


class Models(Protocol):
    """Prepares and prices calls to a provider's models."""

    async def prepare(
        self,
        namespace: str,
        name: str,
        profile: ProfileSpec,
        prompt: Prompt,
        adjustments: Adjustments,
        shared_from: str | None = None,
    ) -> PreparedCall:
        """Prepares a chat call. `shared_from` is the platform's namespace, if the profile is shared from there."""

    async def check_credentials(self, namespace: str, profile: ProfileSpec, shared_from: str | None) -> None:
        """Raises the error that a call would get for a missing key. It calls no provider."""

    async def inputs(self, profile: ProfileSpec) -> ModelInputs: ...

    async def highest_price(self, profile: ProfileSpec) -> float | None:
        """Returns the highest price of one token, in dollars, or None if it is unknown."""

    async def usual_cost(self, profile: ProfileSpec, input: float, output: float) -> float | None:
        """Returns the cost of a call with this many input and output tokens, without any surcharge."""

    async def prepare_embedding(
        self, namespace: str, name: str, profile: ProfileSpec, texts: list[str], shared_from: str | None = None
    ) -> PreparedCall:
        """Prepares an embedding call. The value of its outcome has a list of numbers for each text."""
