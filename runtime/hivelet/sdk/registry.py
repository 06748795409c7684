"""`ctx.registry`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hivelet.base.values import Json, as_json, as_text
from hivelet.errors import Reason
from hivelet.protocol.discovery import AgentListing, EventListing
from hivelet.protocol.worker.effects import SearchRegistry

if TYPE_CHECKING:
    from hivelet.sdk.context import Context

_NONE = "(none)"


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


async def fill_in(ctx: "Context", situation: str, what: str, schema: dict[str, Any]) -> Json:
    """A model writes a value, which is checked against its schema."""
    prompt = f"{situation}\n\nWrite the input for {what}\nReply with JSON alone, in this schema: {as_text(schema)}"
    return await ctx.invoke(prompt, tools=[], output=schema)


class Registry:
    def __init__(self, ctx: "Context") -> None:
        self._ctx = ctx

    async def _find(self, what: str, **fields: object) -> list[Json]:
        wanted = as_json(fields, "The query", Reason.INVALID_INPUT)
        return list((await self._ctx._journal.remote(SearchRegistry, what, wanted, what=what, wanted=wanted)).value)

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
        chosen = await self._ctx.invoke(prompt, tools=[], output=schema)
        if not (event := events.get(chosen["event"])):
            return None
        data = await fill_in(self._ctx, f"Goal: {goal}", f"the event {event.type}. {event.description}", event.data)
        return EventSelection(event.type, data, chosen["reason"])
