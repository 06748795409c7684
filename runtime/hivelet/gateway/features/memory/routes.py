"""The export of a user's memories and conversations, and their removal."""

import json
from collections.abc import AsyncIterator

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from hivelet.base.pacing import give_way, paced_each
from hivelet.gateway.auth.identity import Principal, Verb
from hivelet.gateway.core.catalogs import Catalogs
from hivelet.gateway.features.memory.user_data import UserData
from hivelet.gateway.http.routing import Router
from hivelet.protocol.api import LOCAL_CALLER

_PATH = "/memory/{namespace}"


async def _whose(request: Request, principal: Principal, verb: Verb) -> list[tuple[str, str] | None]:
    """A caller's own users are open to one who may call anything here. All else takes the verb on all."""
    asked, own = request.query_params, principal.caller.origin.name
    if set(asked) not in ({"user"}, {"user", "caller"}, {"shared"}) or asked.get("shared", "true") != "true":
        raise HTTPException(
            400, "Give `user=NAME`, which may be empty, and perhaps `caller=NAME`. Or give `shared=true`."
        )
    # A laptop's owner has two tokens: one for the command line and the console, and one to give away.
    callers = [asked["caller"]] if "caller" in asked else [LOCAL_CALLER, own] if principal.caller.owner else [own]
    if "shared" in asked or callers != [own] or not await principal.callable():
        await principal.must_for_all(verb)
    return [None] if "shared" in asked else [(caller, asked["user"]) for caller in callers]


def routes(router: Router, catalogs: Catalogs, users: UserData) -> list[Route]:
    async def export(request: Request) -> Response:
        principal = await router.principal(request)
        whose = await _whose(request, principal, "read")

        async def lines() -> AsyncIterator[str]:
            for each in whose:
                async for item in users.export(principal.catalog, each):
                    await give_way()
                    yield json.dumps(item) + "\n"

        return StreamingResponse(paced_each(lines()), media_type="application/x-ndjson")

    async def forget(request: Request, principal: Principal) -> dict[str, int]:
        whose, catalog = (
            await _whose(request, principal, "cancel"),
            await catalogs.get(principal.catalog.namespace),
        )
        gone = [await users.forget(catalog, each, principal.caller.origin.name) for each in whose]
        return {kind: sum(each[kind] for each in gone) for kind in gone[0]}

    return [Route(_PATH, export), router.route("DELETE", _PATH, forget)]
