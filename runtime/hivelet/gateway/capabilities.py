"""A namespace's models as they stand, for whoever may call one of its agents."""

from starlette.requests import Request
from starlette.routing import Route

from hivelet.capabilities.files import as_entry
from hivelet.engine.discovery import Discovery
from hivelet.engine.effects import Effects
from hivelet.engine.recommending import recommendation
from hivelet.engine.standings import standings
from hivelet.gateway.doors import Platform
from hivelet.gateway.identity import Visitor
from hivelet.link.findings import Recommendation
from hivelet.values import Json


async def _callable(visitor: Visitor) -> list[str]:
    if not (names := await visitor.callable()):
        await visitor.must_for_all("read")
    return names


def routes(platform: Platform, effects: Effects) -> list[Route]:
    engine = platform.engine

    async def models(request: Request, visitor: Visitor) -> list[Json]:
        await _callable(visitor)
        found = await standings(engine, visitor.catalog, visitor.catalog.profiles, effects.models)
        return list(map(as_entry, found.values()))

    async def recommend(request: Request, visitor: Visitor) -> Recommendation:
        catalog, purpose = visitor.catalog, request.query_params.get("purpose", "general")
        discovery = Discovery(engine, effects.embedding, catalog)
        return await recommendation(engine, effects.models, discovery, catalog, await _callable(visitor), purpose)

    return [
        platform.route("GET", "/models/{namespace}", models),
        platform.route("GET", "/models/{namespace}/recommendation", recommend),
    ]
