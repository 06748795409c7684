"""Recommends the best models and agents for a purpose, from their current scores."""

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

_MAX_AGENTS = 5


def _picks(needs: TaskProfile, models: Sequence[ModelProfile]) -> dict[str, RecommendedModel]:
    """Picks the best, the best-value, the fastest and the cheapest model.

    `best` is the strongest model in the capabilities that the purpose needs. The others are picked from the models that
    fit those needs best.
    """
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
    profiles: LiveProfiles, directory: Directory, catalog: Catalog, callable: Sequence[str], purpose: str
) -> Recommendation:
    """Returns the models, and the agents among `callable`, that suit a purpose best."""
    if purpose not in PURPOSES:
        raise HiveletError(Reason.INVALID_INPUT, f"There is no purpose `{purpose[:100]}`. {suggest(purpose, PURPOSES)}")
    wanted, found = PURPOSES[purpose], await profiles.get(catalog, catalog.profiles)
    agents = []
    for listing in await directory.agents(callable, RegistryQuery(query=wanted.query, limit=1_000)):
        profile = None
        for choice in catalog.model_choices(listing.name) if listing.name in catalog.agents else ():
            with suppress(HiveletError):
                profile = first_choice(choice, {name: found[name] for name in catalog.eligible(choice)})
        fit = round(match_score(wanted.needs, found[profile]), 4) if profile else None
        agents.append(RecommendedAgent(name=listing.name, likeness=listing.score, profile=profile, score=fit))
    # An agent whose model is unknown, such as one of plain code, is ranked as if its model were a perfect fit.
    agents.sort(key=lambda each: -(each.likeness if wanted.query else 1) * (1 if each.score is None else each.score))
    picks = _picks(wanted.needs, list(found.values())) if found else {}
    return Recommendation(purpose=purpose, models=picks, agents=agents[:_MAX_AGENTS])
