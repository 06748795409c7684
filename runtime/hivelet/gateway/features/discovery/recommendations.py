"""The best models and agents for a purpose, as they stand now."""

from collections.abc import Sequence
from contextlib import suppress

from hivelet.capabilities.matching import match_score, select_model
from hivelet.capabilities.profiles import ModelProfile, TaskProfile
from hivelet.capabilities.purposes import PURPOSES
from hivelet.errors import HiveletError, Reason, suggest
from hivelet.gateway.features.discovery.directory import Directory
from hivelet.gateway.features.models.selection import first_choice
from hivelet.gateway.features.models.stats import LiveProfiles
from hivelet.protocol.discovery import Recommendation, RecommendedAgent, RecommendedModel, RegistryQuery
from hivelet.resources.catalog import Catalog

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
    profiles: LiveProfiles, discovery: Directory, catalog: Catalog, callable: Sequence[str], purpose: str
) -> Recommendation:
    if purpose not in PURPOSES:
        raise HiveletError(Reason.INVALID_INPUT, f"There is no purpose `{purpose[:100]}`. {suggest(purpose, PURPOSES)}")
    wanted, found = PURPOSES[purpose], await profiles.get(catalog, catalog.profiles)
    agents = []
    for listing in await discovery.agents(callable, RegistryQuery(query=wanted.query, limit=1_000)):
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
