"""Handles the effects that search the registry, match a request to a swarm's member, and make recommendations."""

from hivelet.base.values import as_json, as_text
from hivelet.gateway.core.effect_context import EffectContext, deny_zombies
from hivelet.gateway.core.effects import EffectDispatcher
from hivelet.gateway.features.discovery.directory import DirectoryIn
from hivelet.gateway.features.discovery.intents import match_intent
from hivelet.gateway.features.discovery.recommendations import recommendation
from hivelet.gateway.features.embeddings.embedder import Embedder
from hivelet.gateway.features.models.stats import LiveProfiles
from hivelet.guardian.decisions import refuse_tool
from hivelet.protocol.journal import Outcome
from hivelet.protocol.worker.effects import MatchIntent, Recommend, SearchRegistry
from hivelet.resources.spec.tools import traits


class DiscoveryEffects:
    """Handles a task's searches. A task finds only the agents and events that its grant allows."""

    def __init__(self, directory_in: DirectoryIn, embedder: Embedder, profiles: LiveProfiles) -> None:
        self._directory_in = directory_in
        self._embedder = embedder
        self._profiles = profiles

    def register(self, table: EffectDispatcher) -> None:
        """Adds this feature's handlers to the table of effects."""
        table.add(SearchRegistry, self.search_registry)
        table.add(MatchIntent, self.match)
        table.add(Recommend, self.recommend)

    async def search_registry(self, context: EffectContext, request: SearchRegistry) -> Outcome:
        deny_zombies(context, "discover")
        directory, grant, query = (
            self._directory_in(context.catalog, context),
            context.actor.grant,
            request.wanted,
        )
        found = await (
            directory.agents(grant.agents, query)
            if request.what == "agents"
            else directory.events(grant.publish, query)
        )
        return await context.record(Outcome(value=as_json(found, "What was found")))

    async def recommend(self, context: EffectContext, request: Recommend) -> Outcome:
        actor, args = context.actor, {"purpose": request.purpose}
        facts = actor.facts(
            "tool", tool=request.op, args=args, text=as_text(args), object=traits(request.op, []).plain()
        )
        context.check(facts, refuse_tool(request.op, actor))
        record = await context.authorize(facts)
        directory = self._directory_in(context.catalog, context)
        found = await recommendation(self._profiles, directory, context.catalog, actor.grant.agents, request.purpose)
        outcome = Outcome(value=as_json(found, "The recommendation"))
        return await context.record(outcome, audit=record)

    async def match(self, context: EffectContext, request: MatchIntent) -> Outcome:
        deny_zombies(context, "route")
        matched = await match_intent(context, request.text, self._embedder)
        return await context.record(Outcome(value=as_json(matched, "The members' skills")))
