"""What the engine needs of the world, and how it sees a call there through."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol, Self, TypeVar

from hivelet.engine.core import OUTAGES, Engine
from hivelet.guardian.decisions import Actor
from hivelet.link.chat import Signature
from hivelet.link.records import Outcome
from hivelet.link.transcript import Message
from hivelet.pacing import paced
from hivelet.resources.profile import ProfileSpec
from hivelet.resources.tools import McpServer
from hivelet.store.budgets import Amount as Amount
from hivelet.store.connection import LeaseLost
from hivelet.values import as_text

T = TypeVar("T")
_OUTAGE_TRIES = 60
_HANG_UP_SECONDS = 1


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
class Tried:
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
class Prepared:
    """A model call that has not been made."""

    most: Amount
    seconds: float
    attempt: Callable[[Callable[[str], None] | None], Coroutine[Any, Any, Tried]]
    """With a function, the reply is streamed, and that gets each piece of its text."""
    max_tokens: int = 0
    notes: Sequence[str] = ()
    """What the task's record must say of it."""


class Models(Protocol):
    async def prepare(
        self, namespace: str, name: str, profile: ProfileSpec, prompt: Prompt, adjustments: Adjustments
    ) -> Prepared: ...

    async def highest_price(self, profile: ProfileSpec) -> float | None:
        """Of one token."""

    async def usual_cost(self, profile: ProfileSpec, input: float, output: float) -> float | None:
        """Of a call with so many tokens, with no surcharge."""

    async def prepare_embedding(self, namespace: str, name: str, profile: ProfileSpec, texts: list[str]) -> Prepared:
        """Its outcome's value has a list of numbers for each text."""

    async def embed_built_in(self, texts: list[str]) -> Any:
        """A row of numbers for each text."""


@dataclass(frozen=True)
class ToolSession:
    """Where a task's session with one MCP server is stored."""

    engine: Engine
    tenant: str
    task: str
    server: str

    @property
    def key(self) -> Hashable:
        return self.tenant, self.task, self.server

    async def get(self, *, new: str | None = None, lost: str | None = None) -> str | None:
        """Stores `new` unless there is one already, and forgets `lost`."""
        return await patiently(lambda: self.engine.tasks.tool_session(self.tenant, self.task, self.server, new, lost))

    async def until_task_ends(self) -> None:
        await _until_ended(self.engine, self.tenant, self.task)


class Tools(Protocol):
    async def listed(self, actor: Actor, server: McpServer) -> dict[str, Signature]: ...

    async def check(self, actor: Actor, server: McpServer, name: str, args: dict[str, Any]) -> None:
        """Raises unless the server has the tool, and the arguments fit its schema."""

    async def call(
        self, actor: Actor, server: McpServer, name: str, args: dict[str, Any], stored: ToolSession
    ) -> Outcome: ...


class InFlight:
    """Calls that are finished and recorded even if the worker that wanted them goes away."""

    def __init__(self) -> None:
        self._calls: dict[Hashable, asyncio.Task[Any]] = {}
        self._draining = False

    async def join(self, key: Hashable, start: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if key not in self._calls:
            if self._draining:
                # Its link is about to close, and the worker then asks another gateway.
                await asyncio.Future()
            self._calls[key] = call = asyncio.create_task(paced(start()))
            call.add_done_callback(lambda done: (self._calls.pop(key), done.cancelled() or done.exception()))
        result: T = await asyncio.shield(self._calls[key])
        return result

    async def drain(self, seconds: float) -> None:
        """For a gateway that stops. A call that outlasts this gets a moment to settle while Redis is still there."""
        self._draining = True
        if self._calls:
            await asyncio.wait(self._calls.values(), timeout=seconds)
        for _ in range(2):
            if calls := list(self._calls.values()):
                for call in calls:
                    call.cancel()
                await asyncio.wait(calls, timeout=_HANG_UP_SECONDS)


async def _until_ended(engine: Engine, tenant: str, task: str) -> None:
    with engine.signals.watch(tenant, f"halt:{task}") as watch:
        while True:
            with suppress(*OUTAGES):
                if await engine.tasks.has_ended(tenant, task):
                    return
            await watch.changed()


async def unless_ended(engine: Engine, tenant: str, task: str, work: Coroutine[Any, Any, T]) -> T:
    """Hangs up, and raises `LeaseLost`, as soon as the task ends."""
    call, ended = asyncio.create_task(paced(work)), asyncio.create_task(_until_ended(engine, tenant, task))
    try:
        await asyncio.wait([call, ended], return_when=asyncio.FIRST_COMPLETED)
        if not call.done():
            raise LeaseLost
        return call.result()
    finally:
        call.cancel()
        ended.cancel()


async def patiently(write: Callable[[], Awaitable[T]]) -> T:
    """For what is already paid for or done, and so is worth sitting out a restart of Redis."""
    for _ in range(_OUTAGE_TRIES):
        with suppress(*OUTAGES):
            return await write()
        await asyncio.sleep(0.5)
    return await write()
