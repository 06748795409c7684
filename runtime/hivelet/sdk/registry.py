"""Implements `ctx.registry`, which finds live agents and events, and has the prompts for choosing among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from hivelet.base.values import Json, as_json, as_text
from hivelet.errors import Reason
from hivelet.protocol.discovery import AgentListing, EventListing
from hivelet.protocol.worker.effects import SearchRegistry
from hivelet.sdk.runtime.journal import Journal

_NONE = "(none)"


class ModelInvoker(Protocol):
    """Asks a model for a reply that matches a JSON Schema. A `Context` is one."""

    async def invoke(self, prompt: str, *, tools: Sequence[str], output: dict[str, Any]) -> Any: ...


@dataclass(frozen=True)
class EventSelection:
    """Holds the event type that a model chose, the data that it wrote for the event, and its reason."""

    type: str
    data: Any
    reason: str


def choice_of(**fields: Json) -> dict[str, Json]:
    """Returns the JSON Schema for a model's decision, with a `reason` and then these fields.

    The reason has a maximum length, so that a small model stops writing it and reaches the decision.
    """
    properties = {"reason": {"type": "string", "maxLength": 300}, **fields}
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def menu(options: Mapping[str, str]) -> str:
    """Formats names and their descriptions as a list for a prompt."""
    return "\n".join(f"- {name}: {' '.join(description.split())}" for name, description in options.items())


async def fill_in(invoker: ModelInvoker, situation: str, what: str, schema: dict[str, Any]) -> Json:
    """Asks a model to write the input for an action, and returns it once it is valid against the schema."""
    prompt = f"{situation}\n\nWrite the input for {what}\nReply with JSON alone, in this schema: {as_text(schema)}"
    return await invoker.invoke(prompt, tools=[], output=schema)


class Registry:
    """Finds live agents and event types by what they can do, instead of by name."""

    def __init__(self, journal: Journal, invoker: ModelInvoker) -> None:
        self._journal = journal
        self._invoker = invoker

    async def _find(self, what: str, **fields: object) -> list[Json]:
        wanted = as_json(fields, "The query", Reason.INVALID_INPUT)
        return list((await self._journal.remote(SearchRegistry, what, wanted, what=what, wanted=wanted)).value)

    async def discover(
        self, query: str = "", *, skill: str | None = None, event: str | None = None, limit: int = 10
    ) -> list[AgentListing]:
        """Returns up to `limit` live agents that this agent may call, with the closest in meaning to `query` first.

        `skill` keeps only the agents that have the skill with that id, and `event` only those that consume that event
        type.
        """
        found = await self._find("agents", query=query, skill=skill, event=event, limit=limit)
        return [AgentListing.model_validate(each) for each in found]

    async def events(self, query: str = "", *, limit: int = 10) -> list[EventListing]:
        """Returns the event types that this agent may publish and that a live agent handles.

        At most `limit` are returned, with the closest in meaning to `query` first.
        """
        return [EventListing.model_validate(each) for each in await self._find("events", query=query, limit=limit)]

    async def select_event(self, goal: str, *, limit: int = 10) -> EventSelection | None:
        """Asks a model to choose one of `events(goal)` and to write its data. Returns None if no event fits.

        The event is not published. To send it, pass its `type` and `data` to `ctx.publish` or `ctx.request`.
        """
        events = {each.type: each for each in await self.events(goal, limit=limit)}
        if not events:
            return None
        options = menu({type: each.description for type, each in events.items()} | {_NONE: "No event fits."})
        prompt = f"Events:\n{options}\n\nGoal: {goal}\n\nWhich event serves the goal? Reply with JSON alone."
        schema = choice_of(event={"type": "string", "enum": [*events, _NONE]})
        chosen = await self._invoker.invoke(prompt, tools=[], output=schema)
        if not (event := events.get(chosen["event"])):
            return None
        data = await fill_in(self._invoker, f"Goal: {goal}", f"the event {event.type}. {event.description}", event.data)
        return EventSelection(event.type, data, chosen["reason"])
