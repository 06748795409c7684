"""The best models and agents for a purpose, as they stand now."""

from collections.abc import Sequence
from contextlib import suppress

from hivelet.capabilities.matching import match_score, select_model
from hivelet.capabilities.profiles import ModelProfile, TaskProfile
from hivelet.capabilities.purposes import PURPOSES
from hivelet.engine.choosing import first_choice
from hivelet.engine.core import Engine
from hivelet.engine.discovery import Discovery
from hivelet.engine.embedding import Embedding
from hivelet.engine.gate import Gate
from hivelet.engine.outside import Models
from hivelet.engine.standings import standings
from hivelet.errors import HiveletError, Reason, suggest
from hivelet.guardian.decisions import refuse_tool
from hivelet.link.findings import Recommendation, RecommendedAgent, RecommendedModel, Wanted
from hivelet.link.messages import Recommend
from hivelet.link.records import Outcome
from hivelet.resources.catalog import Catalog
from hivelet.resources.tools import traits
from hivelet.values import as_json, as_text

_AGENTS = 5


def _picks(needs: TaskProfile, models: Sequence[ModelProfile]) -> dict[str, RecommendedModel]:
    """`best` is the strongest where the purpose has needs. The others come from those that fit the needs best."""
    strongest = TaskProfile(dict.fromkeys(needs.capabilities, 1), needs.capabilities)
    picks = {
        "best": select_model(strongest, models).model,
        "value": select_model(needs, models, prefer="value").model,
        "fastest": select_model(needs, models, prefer="fastest").model,
        "cheapest": select_model(needs, models, prefer="cheapest").model,
    }
    return {
        title: RecommendedModel(
            profile=model.model,
            score=round(match_score(needs, model), 4),
            source=model.source,
            usd=model.usd,
            seconds=model.seconds,
        )
        for title, model in picks.items()
        if (model.seconds if title == "fastest" else model.usd) is not None or title == "best"
    }


async def recommendation(
    engine: Engine, models: Models, discovery: Discovery, catalog: Catalog, callable: Sequence[str], purpose: str
) -> Recommendation:
    if purpose not in PURPOSES:
        raise HiveletError(Reason.INVALID_INPUT, f"There is no purpose `{purpose[:100]}`. {suggest(purpose, PURPOSES)}")
    wanted, found = PURPOSES[purpose], await standings(engine, catalog, catalog.profiles, models)
    agents = []
    for listing in await discovery.agents(callable, Wanted(query=wanted.query, limit=1_000)):
        profile = None
        for choice in catalog.model_choices(listing.name) if listing.name in catalog.agents else ():
            with suppress(HiveletError):
                profile = first_choice(choice, {name: found[name] for name in catalog.eligible(choice)})
        fit = round(match_score(wanted.needs, found[profile]), 4) if profile else None
        agents.append(RecommendedAgent(name=listing.name, likeness=listing.score, profile=profile, score=fit))
    # An agent whose model is not known, such as plain code, is taken at its word.
    agents.sort(key=lambda each: -(each.likeness if wanted.query else 1) * (1 if each.score is None else each.score))
    picks = _picks(wanted.needs, list(found.values())) if found else {}
    return Recommendation(purpose=purpose, models=picks, agents=agents[:_AGENTS])


async def recommend(gate: Gate, request: Recommend, models: Models, embedding: Embedding) -> Outcome:
    actor, args = gate.actor, {"purpose": request.purpose}
    facts = actor.facts("tool", tool=request.op, args=args, text=as_text(args), object=traits(request.op, []).plain())
    gate.refuse(facts, refuse_tool(request.op, actor))
    record = await gate.clear(facts)
    discovery = Discovery(gate.engine, embedding, gate.catalog, gate)
    found = await recommendation(gate.engine, models, discovery, gate.catalog, actor.grant.agents, request.purpose)
    outcome = Outcome(value=as_json(found, "The recommendation"))
    return await gate.engine.tasks.record(gate.worker, request, outcome, audit=record)
