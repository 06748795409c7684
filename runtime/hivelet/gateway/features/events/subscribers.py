"""Finds the agents that handle an event, and describes the event for the guardian and the store."""

from hivelet.base.values import Json, as_text
from hivelet.gateway.core.catalogs import Catalogs
from hivelet.protocol.events import Event, input_of
from hivelet.resources.catalog import Catalog
from hivelet.resources.spec.topics import matches


def subscribers_of(catalog: Catalog, type: str) -> list[str]:
    return [name for name, spec in catalog.agents.items() if matches(spec.events.subscribe, type)]


async def handlers_of(catalogs: Catalogs, catalog: Catalog, type: str) -> list[str]:
    """Code that only waits for a type gets no task. Until it has loaded nobody knows that, and so it gets one."""
    names = subscribers_of(catalog, type)
    known = await catalogs.registrations(catalog, names)
    return [name for name in names if name not in known or matches(known[name].topics, type)]


def event_facts(event: Event, handlers: list[str]) -> dict[str, Json]:
    about = {"name": event.type, "subject": event.subject or "", "subscribers": handlers}
    return {"args": input_of(event), "text": as_text(event.data), "object": about}


def store_arguments(catalog: Catalog, event: Event, retention_seconds: int) -> dict[str, Json]:
    return {
        "type": event.type,
        "subject": event.subject or "",
        "body": event.model_dump_json(),
        "retention": retention_seconds * 1000,
        "wanted": bool(subscribers_of(catalog, event.type)),
    }
