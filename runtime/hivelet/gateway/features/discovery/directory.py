"""Finds live agents, and the events that they handle."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from hivelet.base import chunking
from hivelet.gateway.core.catalogs import Catalogs
from hivelet.gateway.core.effect_context import EffectContext
from hivelet.gateway.core.presence import Presence
from hivelet.gateway.features.embeddings.embedder import Embedder, Group
from hivelet.gateway.features.events.schemas import SchemaRegistry
from hivelet.protocol.discovery import AgentListing, EventListing, RegistryQuery, SkillListing
from hivelet.protocol.signatures import TEXT_REQUEST, Registration
from hivelet.resources.catalog import Catalog
from hivelet.resources.spec.topics import matches

L = TypeVar("L", AgentListing, EventListing)


def _listing(catalog: Catalog, name: str, loaded: Registration | None) -> AgentListing:
    spec = catalog.agents.get(name)
    return AgentListing(
        name=name,
        kind="Agent" if spec else "Swarm",
        description=catalog.find(name).description,
        skills=[SkillListing(**dict(skill)) for skill in catalog.skills(name)],
        input=None if loaded and not loaded.has_main else (loaded and loaded.main) or TEXT_REQUEST,
        tasks=loaded.entries if loaded else [],
        consumes=spec.events.subscribe if spec else [],
        publishes=spec.events.publish if spec else [],
    )


def _search_texts(agent: AgentListing) -> list[Group]:
    """Returns the groups of texts that a query is compared with. The agent's score is that of its best group."""
    return [
        (f"{agent.name}: {agent.description}",),
        *((skill.description, *skill.examples) for skill in agent.skills),
        *((f"{task.name.replace('_', ' ')}: {task.description}",) for task in agent.tasks),
    ]


class Directory:
    """Searches one namespace's agents and event types.

    `context` is that of the task which searches, or None for an external caller.
    """

    def __init__(
        self,
        catalogs: Catalogs,
        presence: Presence,
        schemas: Callable[[str, str], SchemaRegistry],
        embedder: Embedder,
        catalog: Catalog,
        context: EffectContext | None,
    ) -> None:
        self._catalogs = catalogs
        self._presence = presence
        self._schemas = schemas
        self._embedder = embedder
        self._catalog = catalog
        self._context = context

    async def _live(self, names: Sequence[str]) -> dict[str, Registration | None]:
        """Returns the live agents among `names`, each with its registration if it has one.

        An agent is live if a worker has loaded its code, or if it gets a worker on demand.
        """
        catalog, known = self._catalog, set(self._catalog.names())
        names = [name for name in names if name in known and not catalog.suspended(name)]
        with_code = {name for name in names if name in catalog.agents and catalog.agents[name].code}
        # An external agent is always available, because the gateway itself is its worker.
        on_demand = {name for name in names if (spec := catalog.agents.get(name)) and (spec.a2a or spec.may_sleep)}
        with self._catalogs.watch_registrations(catalog.tenant) as watch:
            while True:
                registrations = await self._catalogs.registrations(catalog, list(with_code))
                live = (
                    await self._catalogs.linked_agents(catalog.tenant) - (with_code - registrations.keys()) | on_demand
                )
                if live.issuperset(names) or self._presence.startup_seconds_left <= 0:
                    return {name: registrations.get(name) for name in names if name in live}
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._presence.startup_seconds_left):
                        await watch.changed()

    async def _ranked(self, found: Sequence[tuple[L, list[Group]]], query: RegistryQuery) -> list[L]:
        """Sorts listings by their similarity to the query, or by shared terms if the embedder fails."""
        if not (found and query.query.strip()):
            return [each for each, _ in found][: query.limit]
        groups = [group for _, entry_groups in found for group in entry_groups]
        scores = await self._embedder.similarities(self._catalog, query.query, groups, self._context)
        if scores is None:
            query_terms = chunking.weighted_terms(query.query)
            scores = [
                len(query_terms.keys() & set(chunking.terms(" ".join(group)))) / (len(query_terms) or 1)
                for group in groups
            ]
        score = dict(zip(groups, scores, strict=True))
        scored = [
            each.model_copy(update={"score": round(max(map(score.__getitem__, entry_groups)), 4)})
            for each, entry_groups in found
        ]
        return sorted(scored, key=lambda each: -each.score)[: query.limit]

    async def agents(self, callable: Sequence[str], query: RegistryQuery) -> list[AgentListing]:
        """Returns the live agents among `callable` that match the query, best first."""
        found = []
        for name, registration in sorted((await self._live(callable)).items()):
            agent = _listing(self._catalog, name, registration)
            skills = [*(skill.id for skill in agent.skills), *(task.name for task in agent.tasks)]
            if query.skill in (None, *skills) and (query.event is None or matches(agent.consumes, query.event)):
                found.append((agent, _search_texts(agent)))
        return await self._ranked(found, query)

    async def events(self, publishable: Sequence[str], query: RegistryQuery) -> list[EventListing]:
        """Returns the event types among `publishable` that a live agent handles, best first.

        A listing does not name the agent, because the publisher may not be allowed to call that agent.
        """
        catalog, schemas = self._catalog, self._schemas(self._catalog.tenant, self._catalog.namespace)
        live = await self._live([name for name, spec in catalog.agents.items() if spec.events.subscribe])
        with_schema = await schemas.types()
        named = {*with_schema, *publishable, *(type for name in live for type in catalog.agents[name].events.subscribe)}
        named |= {type for loaded in live.values() if loaded for type in loaded.topics}
        found: list[tuple[EventListing, list[Group]]] = []
        for type in sorted(type for type in named if "*" not in type and matches(publishable, type)):
            subscribers = {
                name: loaded for name, loaded in live.items() if matches(catalog.agents[name].events.subscribe, type)
            }
            handlers = [
                each
                for loaded in subscribers.values()
                if loaded
                for each in loaded.handlers
                if matches([each.name], type)
            ]
            descriptions = [catalog.agents[name].description for name, loaded in subscribers.items() if loaded is None]
            if handlers or descriptions:
                description = " ".join(dict.fromkeys([*(each.description for each in handlers), *descriptions])).strip()
                handler_schema = next(
                    (each.parameters for each in handlers if each.parameters.get("properties")), {"type": "object"}
                )
                data = (await schemas.get(type, None))[1] if type in with_schema else handler_schema
                listing = EventListing(
                    type=type, description=description or str(data.get("description", "")), data=data
                )
                found.append((listing, [(f"{type.replace('.', ' ')}: {listing.description}",)]))
        return await self._ranked(found, query)


DirectoryIn = Callable[[Catalog, EffectContext | None], Directory]
"""Builds a namespace's directory, for a task or, with None, for an external caller."""
