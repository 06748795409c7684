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


def _listing(catalog: Catalog, name: str, own: Registration | None) -> AgentListing:
    spec = catalog.agents.get(name)
    return AgentListing(
        name=name,
        kind="Agent" if spec else "Swarm",
        description=catalog.find(name).description,
        skills=[SkillListing(**dict(skill)) for skill in catalog.skills(name)],
        input=None if own and not own.has_main else (own and own.main) or TEXT_REQUEST,
        tasks=own.entries if own else [],
        consumes=spec.events.subscribe if spec else [],
        publishes=spec.events.publish if spec else [],
    )


def _facets(agent: AgentListing) -> list[Group]:
    """An agent is as good a fit as the best of these."""
    return [
        (f"{agent.name}: {agent.description}",),
        *((skill.description, *skill.examples) for skill in agent.skills),
        *((f"{task.name.replace('_', ' ')}: {task.description}",) for task in agent.tasks),
    ]


class Directory:
    """Without a gate, it is for a caller from outside."""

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
        """Those with a worker that has loaded their code, or that get one on demand."""
        catalog, known = self._catalog, set(self._catalog.names())
        names = [name for name in names if name in known and not catalog.suspended(name)]
        coded = {name for name in names if name in catalog.agents and catalog.agents[name].code}
        # The gateway is the worker of an outside agent.
        on_demand = {name for name in names if (spec := catalog.agents.get(name)) and (spec.a2a or spec.may_sleep)}
        with self._catalogs.watch_registrations(catalog.tenant) as watch:
            while True:
                registration = await self._catalogs.registrations(catalog, list(coded))
                up = await self._catalogs.linked_agents(catalog.tenant) - (coded - registration.keys()) | on_demand
                if up.issuperset(names) or self._presence.patience <= 0:
                    return {name: registration.get(name) for name in names if name in up}
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._presence.patience):
                        await watch.changed()

    async def _ranked(self, found: Sequence[tuple[L, list[Group]]], wanted: RegistryQuery) -> list[L]:
        if not (found and wanted.query.strip()):
            return [each for each, _ in found][: wanted.limit]
        groups = [group for _, own in found for group in own]
        scores = await self._embedder.likeness(self._catalog, wanted.query, groups, self._context)
        if scores is None:
            asked = chunking.weighted_terms(wanted.query)
            scores = [len(asked.keys() & set(chunking.terms(" ".join(group)))) / (len(asked) or 1) for group in groups]
        score = dict(zip(groups, scores, strict=True))
        scored = [each.model_copy(update={"score": round(max(map(score.__getitem__, own)), 4)}) for each, own in found]
        return sorted(scored, key=lambda each: -each.score)[: wanted.limit]

    async def agents(self, callable: Sequence[str], wanted: RegistryQuery) -> list[AgentListing]:
        found = []
        for name, own in sorted((await self._live(callable)).items()):
            agent = _listing(self._catalog, name, own)
            skills = [*(skill.id for skill in agent.skills), *(task.name for task in agent.tasks)]
            if wanted.skill in (None, *skills) and (wanted.event is None or matches(agent.consumes, wanted.event)):
                found.append((agent, _facets(agent)))
        return await self._ranked(found, wanted)

    async def events(self, publishable: Sequence[str], wanted: RegistryQuery) -> list[EventListing]:
        """The types that a live agent handles. It does not say which, since the publisher may not be one to call it."""
        catalog, schemas = self._catalog, self._schemas(self._catalog.tenant, self._catalog.namespace)
        live = await self._live([name for name, spec in catalog.agents.items() if spec.events.subscribe])
        registered = await schemas.types()
        named = {*registered, *publishable, *(type for name in live for type in catalog.agents[name].events.subscribe)}
        named |= {type for own in live.values() if own for type in own.topics}
        found: list[tuple[EventListing, list[Group]]] = []
        for type in sorted(type for type in named if "*" not in type and matches(publishable, type)):
            takers = {name: own for name, own in live.items() if matches(catalog.agents[name].events.subscribe, type)}
            handlers = [each for own in takers.values() if own for each in own.handlers if matches([each.name], type)]
            prompted = [catalog.agents[name].description for name, own in takers.items() if own is None]
            if handlers or prompted:
                said = " ".join(dict.fromkeys([*(each.description for each in handlers), *prompted])).strip()
                taken = next(
                    (each.parameters for each in handlers if each.parameters.get("properties")), {"type": "object"}
                )
                data = (await schemas.get(type, None))[1] if type in registered else taken
                listing = EventListing(type=type, description=said or str(data.get("description", "")), data=data)
                found.append((listing, [(f"{type.replace('.', ' ')}: {listing.description}",)]))
        return await self._ranked(found, wanted)


DirectoryIn = Callable[[Catalog, EffectContext | None], Directory]
"""Builds a namespace's directory, for a task or, with None, for an external caller."""
