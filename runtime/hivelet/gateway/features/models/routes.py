"""Serves the route that lists a namespace's models with their current scores."""

from starlette.requests import Request
from starlette.routing import Route

from hivelet.base.values import Json
from hivelet.capabilities.files import as_entry
from hivelet.gateway.auth.identity import Principal
from hivelet.gateway.features.models.stats import LiveProfiles
from hivelet.gateway.http.routing import Router


def routes(router: Router, profiles: LiveProfiles) -> list[Route]:
    async def models(request: Request, principal: Principal) -> list[Json]:
        await principal.must_call_or_read()
        found = await profiles.get(principal.catalog, principal.catalog.profiles)
        return list(map(as_entry, found.values()))

    return [router.route("GET", "/models/{namespace}", models)]
