"""`ctx.registry`."""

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
    type: str
    data: Any
    reason: str


def choice_of(**fields: Json) -> dict[str, Json]:
    """The schema of a model's decision. Its reason comes first, bounded so that a small model gets past it."""
    properties = {"reason": {"type": "string", "maxLength": 300}, **fields}
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def menu(options: Mapping[str, str]) -> str:
    return "\n".join(f"- {name}: {' '.join(description.split())}" for name, description in options.items())


async def fill_in(invoker: ModelInvoker, situation: str, what: str, schema: dict[str, Any]) -> Json:
    """A model writes a value, which is checked against its schema."""
    prompt = f"{situation}\n\nWrite the input for {what}\nReply with JSON alone, in this schema: {as_text(schema)}"
    return await invoker.invoke(prompt, tools=[], output=schema)


class Registry:
    def __init__(self, journal: Journal, invoker: ModelInvoker) -> None:
        self._journal = journal
        self._invoker = invoker

    async def _find(self, what: str, **fields: object) -> list[Json]:
        wanted = as_json(fields, "The query", Reason.INVALID_INPUT)
        return list((await self._journal.remote(SearchRegistry, what, wanted, what=what, wanted=wanted)).value)

    async def discover(
        self, query: str = "", *, skill: str | None = None, event: str | None = None, limit: int = 10
    ) -> list[AgentListing]:
        """The live agents that this one may call, the closest in meaning first. `skill` and `event` narrow them."""
        found = await self._find("agents", query=query, skill=skill, event=event, limit=limit)
        return [AgentListing.model_validate(each) for each in found]

    async def events(self, query: str = "", *, limit: int = 10) -> list[EventListing]:
        """The events that this agent may publish and a live one handles, the closest in meaning first."""
        return [EventListing.model_validate(each) for each in await self._find("events", query=query, limit=limit)]

    async def select_event(self, goal: str, *, limit: int = 10) -> EventSelection | None:
        """A model chooses among `events(goal)`, and writes the data. Nothing is published. None: no event fits."""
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
