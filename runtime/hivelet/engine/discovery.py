"""Finds live agents, and the events that they handle."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar

from hivelet.engine import texts
from hivelet.engine.core import Engine
from hivelet.engine.embedding import Embedding, Group
from hivelet.engine.gate import Gate
from hivelet.engine.listening import for_standing_agents
from hivelet.engine.schemas import Schemas
from hivelet.link.chat import TEXT_REQUEST, Abilities
from hivelet.link.findings import AgentListing, EventListing, SkillListing, Wanted
from hivelet.link.messages import Find
from hivelet.link.records import Outcome
from hivelet.resources.catalog import Catalog
from hivelet.resources.topics import matches
from hivelet.values import as_json

L = TypeVar("L", AgentListing, EventListing)


def _listing(catalog: Catalog, name: str, own: Abilities | None) -> AgentListing:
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


class Discovery:
    """Without a gate, it is for a caller from outside."""

    def __init__(self, engine: Engine, embedding: Embedding, catalog: Catalog, gate: Gate | None = None) -> None:
        self._engine, self._embedding = engine, embedding
        self._catalog, self._gate = catalog, gate

    async def _live(self, names: Sequence[str]) -> dict[str, Abilities | None]:
        """Those with a worker that has loaded their code, or that get one on demand."""
        engine, catalog, known = self._engine, self._catalog, set(self._catalog.names())
        names = [name for name in names if name in known and not catalog.suspended(name)]
        coded = {name for name in names if name in catalog.agents and catalog.agents[name].code}
        # The gateway is the worker of an outside agent.
        on_demand = {name for name in names if (spec := catalog.agents.get(name)) and (spec.a2a or spec.may_sleep)}
        with engine.signals.watch(catalog.tenant, "abilities") as watch:
            while True:
                abilities = await engine.catalogs.abilities(catalog, list(coded))
                up = await engine.catalogs.present(catalog.tenant) - (coded - abilities.keys()) | on_demand
                if up.issuperset(names) or engine.presence.patience <= 0:
                    return {name: abilities.get(name) for name in names if name in up}
                with suppress(TimeoutError):
                    async with asyncio.timeout(engine.presence.patience):
                        await watch.changed()

    async def _ranked(self, found: Sequence[tuple[L, list[Group]]], wanted: Wanted) -> list[L]:
        if not (found and wanted.query.strip()):
            return [each for each, _ in found][: wanted.limit]
        groups = [group for _, own in found for group in own]
        scores = await self._embedding.likeness(self._catalog, wanted.query, groups, self._gate)
        if scores is None:
            asked = texts.weighted_terms(wanted.query)
            scores = [len(asked.keys() & set(texts.terms(" ".join(group)))) / (len(asked) or 1) for group in groups]
        score = dict(zip(groups, scores, strict=True))
        scored = [each.model_copy(update={"score": round(max(map(score.__getitem__, own)), 4)}) for each, own in found]
        return sorted(scored, key=lambda each: -each.score)[: wanted.limit]

    async def agents(self, callable: Sequence[str], wanted: Wanted) -> list[AgentListing]:
        found = []
        for name, own in sorted((await self._live(callable)).items()):
            agent = _listing(self._catalog, name, own)
            skills = [*(skill.id for skill in agent.skills), *(task.name for task in agent.tasks)]
            if wanted.skill in (None, *skills) and (wanted.event is None or matches(agent.consumes, wanted.event)):
                found.append((agent, _facets(agent)))
        return await self._ranked(found, wanted)

    async def events(self, publishable: Sequence[str], wanted: Wanted) -> list[EventListing]:
        """The types that a live agent handles. It does not say which, since the publisher may not be one to call it."""
        catalog, schemas = self._catalog, Schemas(self._engine, self._catalog.tenant)
        live = await self._live([name for name, spec in catalog.agents.items() if spec.events.subscribe])
        registered = await self._engine.events.types(catalog.tenant)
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


async def find(gate: Gate, request: Find, embedding: Embedding) -> Outcome:
    for_standing_agents(gate, "discover")
    discovery, grant, wanted = Discovery(gate.engine, embedding, gate.catalog, gate), gate.actor.grant, request.wanted
    found = await (
        discovery.agents(grant.agents, wanted) if request.what == "agents" else discovery.events(grant.publish, wanted)
    )
    return await gate.engine.tasks.record(gate.worker, request, Outcome(value=as_json(found, "What was found")))
