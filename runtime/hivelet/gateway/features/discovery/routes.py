"""Serves the routes with which an external caller finds agents and gets recommendations."""

from starlette.requests import Request
from starlette.routing import Route

from hivelet.base.values import Json
from hivelet.gateway.auth.identity import Principal
from hivelet.gateway.features.discovery.directory import DirectoryIn
from hivelet.gateway.features.discovery.recommendations import recommendation
from hivelet.gateway.features.models.stats import LiveProfiles
from hivelet.gateway.http.routing import Router, parsed
from hivelet.protocol.discovery import AgentListing, Recommendation, RegistryQuery


async def search(directory_in: DirectoryIn, principal: Principal, query: Json) -> list[AgentListing]:
    """Returns the live agents that fit a query, among those that the caller may call."""
    wanted = parsed(RegistryQuery, query)
    return await directory_in(principal.catalog, None).agents(await principal.callable(), wanted)


def routes(router: Router, directory_in: DirectoryIn, profiles: LiveProfiles) -> list[Route]:
    async def agents(request: Request, principal: Principal) -> list[AgentListing]:
        return await search(directory_in, principal, dict(request.query_params))

    async def recommend(request: Request, principal: Principal) -> Recommendation:
        catalog, purpose = principal.catalog, request.query_params.get("purpose", "general")
        return await recommendation(
            profiles, directory_in(catalog, None), catalog, await principal.must_call_or_read(), purpose
        )

    return [
        router.route("GET", "/agents/{namespace}", agents),
        router.route("GET", "/models/{namespace}/recommendation", recommend),
    ]
