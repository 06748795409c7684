"""Finds the agents that handle an event, and describes the event for the guardian and the store."""

from hivelet.base.values import Json, as_text
from hivelet.gateway.core.catalogs import Catalogs
from hivelet.protocol.events import Event, input_of
from hivelet.resources.catalog import Catalog
from hivelet.resources.spec.topics import matches


def subscribers_of(catalog: Catalog, type: str) -> list[str]:
    """Returns the agents whose manifest subscribes to an event type."""
    return [name for name, spec in catalog.agents.items() if matches(spec.events.subscribe, type)]


async def handlers_of(catalogs: Catalogs, catalog: Catalog, type: str) -> list[str]:
    """Returns the subscribers that get a task for an event of this type.

    An agent whose code only waits for the type gets no task. That is unknown until the code has been loaded, so until
    then the agent does get one.
    """
    names = subscribers_of(catalog, type)
    known = await catalogs.registrations(catalog, names)
    return [name for name in names if name not in known or matches(known[name].topics, type)]


def event_facts(event: Event, handlers: list[str]) -> dict[str, Json]:
    """Returns the facts about an event that the guardian's rules can see."""
    about = {"name": event.type, "subject": event.subject or "", "subscribers": handlers}
    return {"args": input_of(event), "text": as_text(event.data), "object": about}


def store_arguments(catalog: Catalog, event: Event, retention_seconds: int) -> dict[str, Json]:
    """Returns the arguments that describe an event to `lua/publish.lua`."""
    return {
        "type": event.type,
        "subject": event.subject or "",
        "body": event.model_dump_json(),
        "retention": retention_seconds * 1000,
        "wanted": bool(subscribers_of(catalog, event.type)),
    }
